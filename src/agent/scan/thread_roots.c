/* The roots that threads give: registers, the live parts of stacks, and thread-local data. */
#include <string.h>

#include "agent/scan/state.h"
#include "agent/threads/thread_data.h"
#include "agent/threads/threads.h"
#include "agent/unwind/cfi.h"

struct register_visit {
    struct scan *scan;
    struct root_area area;
};

static void add_registers(void *state, const void *start, size_t size_bytes) {
    struct register_visit *visit = state;
    roots_add(visit->scan, &visit->scan->roots, visit->area, (uintptr_t)start, (uintptr_t)start + size_bytes);
}

static bool waits_in_libc(const ucontext_t *context, uintptr_t pc) {
    const struct module *module = modules_find_known(pc);
    return module && module->maker == MAKER_RUNTIME && arch_is_in_system_call(context);
}

/* Returns the frames that are to be doubted. The runtime never holds a GPU resource, so its registers are
 * `for_host_only`. */
static struct libc_frames add_context(struct scan *scan, const struct stopped_thread *stopped,
                                      const ucontext_t *context, struct root_area area,
                                      struct root_area for_host_only) {
    bool is_self = stopped == scan->threads;
    struct saved_registers *saved = &scan->saved_registers[stopped - scan->threads];
    if (context)
        arch_context_callee_saved(context, saved->by_frame[0]);
    else if (is_self && scan->request->registers)
        memcpy(saved->by_frame[0], scan->request->registers, sizeof *saved->by_frame);
    else
        return (struct libc_frames){0};
    bool is_waiting = !context || waits_in_libc(context, saved->by_frame[0][ARCH_PC]);
    struct libc_frames frames = {0};
    if (is_self || (is_waiting && area.round == ROUND_PROGRAM)) frames = libc_frames_leave(saved);
    if (!is_waiting) frames.libc_end = 0;
    if (is_waiting && frames.count) saved->waiting_at = saved->by_frame[frames.count][ARCH_PC];

    struct register_visit own = {scan, frames.count ? for_host_only : area}, callers = {scan, area};
    add_registers(&own, saved->by_frame, frames.count * sizeof *saved->by_frame);
    add_registers(&callers, saved->by_frame[frames.count], sizeof *saved->by_frame);
    /* A thread that waits has made a call, so the registers that a call may destroy hold only leftovers. */
    if (context && is_waiting) arch_context_callee_saved_vectors(context, add_registers, &callers);
    if (context && !is_waiting) arch_context_registers(context, add_registers, &own);
    return frames;
}

static void add_thread_data(struct scan *scan, const struct stopped_thread *stopped, struct root_area area) {
    uintptr_t base = (uintptr_t)stopped->tls;
    const struct thread *thread = stopped->tls->thread;
    if (!thread || !range_holds(thread->walk.stack, base))
        roots_add(scan, &scan->labels, area, base + thread_data_span().start, base + thread_data_span().end);
    roots_exclude(scan, base + thread_data_of_allocator().start, base + thread_data_of_allocator().end);
    size_t count;
    const struct nvidia_thread_data *nvidias = thread_data_of_nvidia(&count);
    area.round = ROUND_NVIDIA;
    for (size_t i = 0; i < count; i++) {
        const struct module *module =
            nvidias[i].if_cudart_at ? modules_find_known(nvidias[i].if_cudart_at) : NULL;
        if (nvidias[i].if_cudart_at && !(module && module->cudart.code.end)) continue;
        area.is_drivers = nvidias[i].is_drivers;
        roots_add(scan, &scan->nvidia_tls, area, base + nvidias[i].span.start, base + nvidias[i].span.end);
    }
}

static uintptr_t live_start(const ucontext_t *context) {
    uintptr_t registers[ARCH_REGISTERS];
    arch_context_callee_saved(context, registers);
    const struct module *module = modules_find_known(registers[ARCH_PC]);
    struct range code = {0};
    if (module) code = cfi_function_at(module->eh_frame_hdr, module->span, registers[ARCH_PC]);
    return arch_context_live_start(context, code.start, code.end);
}

static void add_thread(struct scan *scan, const struct stopped_thread *stopped) {
    bool is_self = stopped == scan->threads;
    const ucontext_t *context = is_self ? scan->request->context : stopped->context;
    const struct thread *thread = stopped->tls->thread;
    struct root_area area = {.root = ROOT_THREAD,
                             .thread_name = stopped->tid == os_pid() ? "main" : stopped->name};
    if (thread && thread->is_nvidias) area.round = ROUND_NVIDIA;
    area.is_drivers = thread && thread->is_drivers;
    struct root_area for_host_only = area;
    if (area.round == ROUND_PROGRAM) for_host_only.round = ROUND_EXITING_STACK;
    struct libc_frames frames = add_context(scan, stopped, context, area, for_host_only);
    uintptr_t libc_end = frames.libc_end, callers_sp = frames.runtime_end;
    add_thread_data(scan, stopped, area);
    uintptr_t moving = (uintptr_t)stopped->tls->moving;
    if (moving) roots_add(scan, &scan->roots, area, moving, moving + stopped->tls->moving_bytes);
    if (!thread) return;

    uintptr_t sp = context ? live_start(context) : scan->request->live_sp;
    struct range signal_stack = thread->signal_stack;
    struct range stack = thread->walk.stack;
    if (range_holds(signal_stack, sp)) roots_add(scan, &scan->roots, area, sp, signal_stack.end);
    if (!thread->frames_end) return;
    if (sp == SCAN_NO_LIVE_FRAMES) sp = thread->frames_end;
    /* On a coroutine or a signal stack there is no telling how much of the thread's own stack is live. */
    if (sp < stack.start || sp > thread->frames_end) sp = libc_end = callers_sp = stack.start;
    if (is_self && scan->request->stack_keeps_no_resources) callers_sp = thread->frames_end;
    if (callers_sp < sp || callers_sp > thread->frames_end) callers_sp = sp;
    if (!thread->has_users_stack) roots_exclude(scan, stack.start, sp);
    if (libc_end < sp || libc_end > callers_sp) libc_end = sp;
    struct root_area for_libc_only = for_host_only;
    for_libc_only.is_libcs_frames = true;
    roots_add(scan, &scan->labels, for_libc_only, sp, libc_end);
    roots_add(scan, &scan->labels, for_host_only, libc_end, callers_sp);
    roots_add(scan, &scan->labels, area, callers_sp, stack.end);
}

void roots_add_threads(struct scan *scan) {
    for (size_t i = 0; i < scan->thread_count; i++)
        if (scan->threads[i].tid && LOAD(scan->threads[i].tls)) add_thread(scan, &scan->threads[i]);
    for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
        if (thread->argument)
            roots_add(scan, &scan->roots, (struct root_area){.root = ROOT_THREAD, .thread_name = "starting"},
                      (uintptr_t)&thread->argument, (uintptr_t)(&thread->argument + 1));
        if (thread->tid == os_pid() && !targets_is_alive(scan, thread->tid))
            roots_exclude(scan, thread->walk.stack.start, thread->frames_end);
    }
    size_t count;
    const struct dead_stack *dead = threads_dead_stacks(&count);
    for (size_t i = 0; i < count; i++)
        if (!targets_is_alive(scan, dead[i].tid) && threads_stack_is_still_dead(&dead[i]))
            roots_exclude(scan, dead[i].span.start, dead[i].span.end);
}
