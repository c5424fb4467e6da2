/* Takes a stack with the agent's unwinder and with backtrace() at every malloc, and counts where they differ.
 */
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/heap/allocator.h"
#include "agent/unwind/cfi.h"
#include "agent/unwind/stacks.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
void __real_allocator_init(void);
void __wrap_allocator_init(void);
// NOLINTEND(bugprone-reserved-identifier)

static void *(*real_malloc)(size_t);
static bool is_ready;
static unsigned long checked, wrong, longer, deepest;

struct comparison {
    void *const *expected;
    int count, at;
    bool differs;
};

static bool compare_frame(const struct ledger_frame *frame, void *state) {
    struct comparison *comparison = state;
    if (comparison->at++ >= comparison->count) return false;
    uintptr_t pc = (uintptr_t)comparison->expected[comparison->at - 1];
    const struct module *module = modules_find(pc - !frame->is_exact);
    comparison->differs =
        module ? frame->module != module->id || frame->offset != pc - module->bias : frame->offset != pc;
    return !comparison->differs;
}

/* backtrace() gives up at a frame without unwind tables, where the agent goes on. */
static bool has_no_tables(uintptr_t pc) {
    const struct module *module = modules_find(pc - 1);
    struct cfi_row row;
    return !module || !cfi_find(module->eh_frame_hdr, module->span, pc - 1, NULL, &row);
}

static NOINLINE void check(void) {
    void *frames[WALK_MAX_FRAMES + 1];
    int count = backtrace(frames, COUNT_OF(frames)) - 1;
    struct comparison comparison = {frames + 1, count, 0, false};
    stacks_each_frame(sites_stack_of(CALLER), compare_frame, &comparison);
    bool is_longer = comparison.at > count;
    ADD(checked, 1);
    ADD(longer, is_longer);
    ADD(wrong, comparison.differs || comparison.at < count ||
                   (is_longer && !has_no_tables((uintptr_t)frames[count])));
    if ((unsigned long)count > deepest) deepest = (unsigned long)count;
}

/* The hook that called the allocator is in the middle of using the thread's own memo. */
static void check_with_another_memo(void) {
    static THREAD_LOCAL struct thread *own;
    struct thread *hooks = tls.thread;
    if (!own && !(own = os_map(sizeof *own))) abort();
    own->walk.stack = hooks->walk.stack;
    tls.thread = own;
    check();
    tls.thread = hooks;
}

static void *checking_malloc(size_t size_bytes) {
    static THREAD_LOCAL bool is_checking;
    if (is_ready && !is_checking && tls.thread && *agent_recording) {
        is_checking = true;
        check_with_another_memo();
        is_checking = false;
    }
    return real_malloc(size_bytes);
}

void __wrap_allocator_init(void) {
    __real_allocator_init();
    real_malloc = allocator.malloc;
    allocator.malloc = checking_malloc;
}

__attribute__((constructor)) static void load_backtrace(void) {
    void *frame;
    is_ready = backtrace(&frame, 1) == 1;
}

__attribute__((destructor)) static void print_counts(void) {
    fprintf(stderr, "checked %lu wrong %lu longer %lu deepest %lu\n", checked, wrong, longer, deepest);
}
