/* The roots that threads give: registers, the live parts of stacks, and thread-local data. */
#include "agent/process/thread_data.h"
#include "agent/process/threads.h"
#include "agent/scan/state.h"
#include "agent/unwind/cfi.h"

struct register_visit {
    struct scan *scan;
    struct root_area area;
};

static void add_registers(void *state, const void *start, size_t size_bytes) {
    struct register_visit *visit = state;
    roots_add(visit->scan, &visit->scan->roots, visit->area, (uintptr_t)start, (uintptr_t)start + size_bytes);
}

static bool read_word(void *unused, uintptr_t address, uintptr_t *word) {
    if (address % sizeof *word || !os_is_readable(address)) return false;
    *word = *(const uintptr_t *)address;
    return true;
}

/* abort and raise leave much of their frames unwritten, with whatever an earlier call left there. So for GPU
 * resources, which libc never holds, the roots begin at libc's caller. Returns its sp, or 0. */
static uintptr_t leave_libc(struct scan *scan, const ucontext_t *context, struct root_area area) {
    enum { MAX_FRAMES = 16 };
    uintptr_t *registers = scan->callers_registers;
    arch_context_callee_saved(context, registers);
    for (int depth = 0; depth < MAX_FRAMES; depth++) {
        uintptr_t pc = registers[ARCH_PC] - (depth > 0);
        const struct module *module = modules_find_known(pc);
        if (!module || module->maker != MAKER_RUNTIME) {
            if (depth)
                add_registers(&(struct register_visit){scan, area}, registers,
                              sizeof scan->callers_registers);
            return depth ? registers[ARCH_SP] : 0;
        }
        struct cfi_row row;
        if (!cfi_find(module->eh_frame_hdr, module->span, pc, NULL, &row) || row.is_signal_frame ||
            !cfi_step(&row, registers, read_word, NULL))
            break;
    }
    return 0;
}

/* A thread that waits in libc has made a call, so the registers that a call may destroy hold only leftovers.
 */
static void add_context(struct scan *scan, const struct stopped_thread *stopped, const ucontext_t *context,
                        struct root_area area) {
    struct register_visit visit = {scan, area};
    uintptr_t *registers = scan->saved_registers[stopped - scan->threads];
    arch_context_callee_saved(context, registers);
    const struct module *module = modules_find_known(registers[ARCH_PC]);
    if (module && module->maker == MAKER_RUNTIME && arch_is_in_system_call(context)) {
        add_registers(&visit, registers, sizeof *scan->saved_registers);
        arch_context_callee_saved_vectors(context, add_registers, &visit);
    } else {
        arch_context_registers(context, add_registers, &visit);
    }
}

static void add_thread_data(struct scan *scan, const struct stopped_thread *stopped, struct root_area area) {
    uintptr_t base = (uintptr_t)stopped->tls;
    const struct thread *thread = stopped->tls->thread;
    if (!thread || !range_holds(thread->walk.stack, base))
        roots_add(scan, &scan->labels, area, base + thread_data_span().start, base + thread_data_span().end);
    roots_exclude(scan, base + thread_data_of_allocator().start, base + thread_data_of_allocator().end);
    size_t count;
    const struct range *nvidias = thread_data_of_nvidia(&count);
    area.round = ROUND_NVIDIA;
    for (size_t i = 0; i < count; i++)
        roots_add(scan, &scan->nvidia_tls, area, base + nvidias[i].start, base + nvidias[i].end);
}

static void add_thread(struct scan *scan, const struct stopped_thread *stopped) {
    bool is_self = stopped == scan->threads;
    const ucontext_t *context = is_self ? scan->request->context : stopped->context;
    const struct thread *thread = stopped->tls->thread;
    struct root_area area = {.root = ROOT_THREAD,
                             .thread_name = stopped->tid == os_pid() ? "main" : stopped->name};
    if (thread && thread->is_nvidias) area.round = ROUND_NVIDIA;
    struct root_area for_host_only = area;
    if (area.round == ROUND_PROGRAM) for_host_only.round = ROUND_EXITING_STACK;
    uintptr_t callers_sp = is_self && context ? leave_libc(scan, context, area) : 0;
    if (context) add_context(scan, stopped, context, callers_sp ? for_host_only : area);
    add_thread_data(scan, stopped, area);
    uintptr_t moving = (uintptr_t)stopped->tls->moving;
    if (moving) roots_add(scan, &scan->roots, area, moving, moving + stopped->tls->moving_bytes);
    if (!thread) return;

    uintptr_t sp = context ? arch_context_sp(context) - ARCH_RED_ZONE_BYTES : scan->request->live_sp;
    struct range signal_stack = thread->signal_stack;
    struct range stack = thread->walk.stack;
    if (range_holds(signal_stack, sp)) roots_add(scan, &scan->roots, area, sp, signal_stack.end);
    if (!thread->frames_end) return;
    if (sp == SCAN_NO_LIVE_FRAMES) sp = thread->frames_end;
    /* On a coroutine or a signal stack there is no telling how much of the thread's own stack is live. */
    if (sp < stack.start || sp > thread->frames_end) sp = callers_sp = stack.start;
    if (is_self && scan->request->stack_keeps_no_resources) callers_sp = thread->frames_end;
    if (callers_sp < sp || callers_sp > thread->frames_end) callers_sp = sp;
    if (!thread->has_users_stack) roots_exclude(scan, stack.start, sp);
    roots_add(scan, &scan->labels, for_host_only, sp, callers_sp);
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
