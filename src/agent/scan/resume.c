#include "agent/scan/resume.h"

#include <signal.h>

#include "agent/scan/call_notes.h"
#include "agent/scan/remainders.h"
#include "agent/threads/threads.h"
#include "agent/unwind/cfi.h"

/* From resume_after to resume_finish, between which all signals are blocked. */
static THREAD_LOCAL struct ledger_call handed_over;

static bool read_word(void *unused, uintptr_t address, uintptr_t *word) {
    if (address % sizeof *word || !os_is_readable(address)) return false;
    *word = *(const uintptr_t *)address;
    return true;
}

static long callers_stack_argument(const ucontext_t *context) {
    uintptr_t registers[ARCH_REGISTERS] = {0}, word;
    arch_context_callee_saved(context, registers);
    for (uintptr_t depth = 0; depth < 2; depth++) {
        struct cfi_row row;
        const struct module *module = modules_find_known(registers[ARCH_PC]);
        if (!module || module->maker != MAKER_RUNTIME ||
            !cfi_find(module->eh_frame_hdr, module->span, registers[ARCH_PC] - depth, NULL, &row) ||
            !cfi_step(&row, registers, read_word, NULL))
            return ARCH_NUMBER_UNKNOWN;
    }
    return read_word(NULL, registers[ARCH_SP], &word) ? (long)word : ARCH_NUMBER_UNKNOWN;
}

static bool read_call(const ucontext_t *context, struct ledger_call seen, struct system_call *call) {
    if (!arch_read_system_call(context, seen, call)) return false;
    if (call->number == ARCH_NUMBER_IS_CALLERS_ARGUMENT) call->number = callers_stack_argument(context);
    if (call->number == ARCH_NUMBER_UNKNOWN &&
        call_note.key == call_note_key(call->arguments[0], call->arguments[1]))
        call->number = call_note.number;
    return call->number >= 0 && call->number < LEDGER_TOKEN_NUMBERS;
}

/* A collector's handler takes its own frame for the top of the thread's stack, and any handler may need more
 * room than the program's signal stack has. A coroutine's stack is left alone. */
static ucontext_t *move_to_own_stack(ucontext_t *context) {
    enum { SPARE_BYTES = 32 << 10 };
    uintptr_t sp = arch_context_sp(context), start = (uintptr_t)context->uc_stack.ss_sp;
    struct range present = {start, start + context->uc_stack.ss_size},
                 own = tls.thread ? tls.thread->walk.stack : (struct range){0};
    if (!range_holds(present, (uintptr_t)context) || range_holds(present, sp) || !range_holds(own, sp) ||
        sp - own.start < present.end - (uintptr_t)context + SPARE_BYTES)
        return context;
    return arch_copy_signal_frame(context, present.end, sp);
}

const ucontext_t *resume_programs_context(const ucontext_t *context) {
    const struct remainder *unfinished = (struct remainder *)arch_unmasked_call_of(context);
    return unfinished ? unfinished->context : context;
}

ucontext_t *resume_after(resume_work *work, ucontext_t *context) {
    struct remainder *unfinished = (struct remainder *)arch_unmasked_call_of(context);
    struct ledger_call seen = work(resume_programs_context(context));
    if (unfinished) __builtin_longjmp(unfinished->place, 1);
    struct system_call call;
    if (!read_call(context, seen, &call)) return NULL;
    enum remedy remedy = remainder_remedy(&call);
    if (remedy == REMEDY_NONE) return NULL;
    if (remedy == REMEDY_REPEAT && !remainder_has_signal(context)) {
        arch_repeat_system_call(context, &call);
        return NULL;
    }
    handed_over = seen;
    return move_to_own_stack(context);
}

void resume_finish(ucontext_t *context) {
    struct ledger_call seen = handed_over;
    struct system_call call;
    handed_over = (struct ledger_call){0};
    if (!read_call(context, seen, &call)) return;
    if (remainder_run(context, &call))
        arch_set_system_call_result(context, call.result);
    else
        arch_repeat_system_call(context, &call);
}
