/* All that depends on the CPU. Safe anywhere.
 *
 * The entry points that need assembly lie here too. Only the program and the kernel call them, and they lead
 * straight to cuda_dispatch, to the route_ functions of loader_hooks.c, to go_exit and to the private
 * signal's handler. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "agent/ledger.h"

#if defined(__x86_64__)
#include "agent/os/arch_x86_64.h"
#elif defined(__aarch64__)
#include "agent/os/arch_aarch64.h"
#else
#error "culeak does not support this CPU"
#endif

/* Fills in, by DWARF number, what unwinding needs of the caller's registers. */
void arch_read_registers(uintptr_t registers[ARCH_REGISTERS]);

void arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/* Ends work on the program's pointers. A copy of one can stay in a vector register for the rest of the run,
 * and hide a leak. */
void arch_clear_scratch_registers(void);

uintptr_t arch_context_sp(const ucontext_t *context);

/* Where the live stack of an interrupted thread begins. The code of its function may be given as empty. */
uintptr_t arch_context_live_start(const ucontext_t *context, uintptr_t code_start, uintptr_t code_end);

/* As arch_read_registers does, for an interrupted thread. */
void arch_context_callee_saved(const ucontext_t *context, uintptr_t registers[ARCH_REGISTERS]);

/* These call `visit` on areas of an interrupted thread's saved registers: all of them, or the vector
 * registers that a call preserves. */
typedef void arch_register_visitor(void *state, const void *start, size_t size_bytes);
void arch_context_registers(const ucontext_t *context, arch_register_visitor *visit, void *state);
void arch_context_callee_saved_vectors(const ucontext_t *context, arch_register_visitor *visit, void *state);

struct system_call {
    long number, arguments[6], result;
};
enum { ARCH_NUMBER_UNKNOWN = -1, ARCH_NUMBER_IS_CALLERS_ARGUMENT = -2 };

/* Reads the system call that has just returned to an interrupted thread, if one has. `seen` is what the
 * thread was doing a moment before. The number may be one of the two above; the second means that it is the
 * first stack argument of the function that called this one. */
bool arch_read_system_call(const ucontext_t *context, struct ledger_call seen, struct system_call *call);

/* These have the thread make that call again, or go on with another result. */
void arch_repeat_system_call(ucontext_t *context, const struct system_call *call);
void arch_set_system_call_result(ucontext_t *context, long result);

/* A system call that a handler makes under another signal mask. All signals are blocked afterwards. */
struct unmasked_call {
    struct system_call call;
    uint64_t mask, all_signals;
    bool was_cut; /* By the signal whose handler asked arch_unmasked_call_of. */
};
void arch_make_unmasked_call(struct unmasked_call *call);

/* The one that a signal has interrupted, or NULL. Its result is filled in, as EINTR if it was not yet made.
 */
struct unmasked_call *arch_unmasked_call_of(const ucontext_t *context);

/* A signal handler. It calls private_signal_handle, and if that returns a context, runs resume_finish as the
 * handler of that context's frame. */
void arch_private_signal_entry(void);

/* Copies a signal's frame, which ends at `end`, to below `sp`. Returns the copy's context. */
ucontext_t *arch_copy_signal_frame(const ucontext_t *context, uintptr_t end, uintptr_t sp);

bool arch_is_in_system_call(const ucontext_t *context);

/* The machine code of Go's runtime.exit, and what is as long and jumps to arch_go_exit_entry instead. That
 * calls go_exit with the status. */
extern const uint8_t arch_go_exit_code[ARCH_GO_EXIT_BYTES];
void arch_replace_go_exit(uint8_t *code);
void arch_go_exit_entry(void);

struct cfi_row;

/* Gives the rules for the code that returns from a signal handler, if `pc` is that and its tables won't do.
 */
bool arch_signal_row(uintptr_t pc, struct cfi_row *row);

/* The likeliest rules for code without tables. `init` and `fini` are its module's DT_INIT and DT_FINI, or 0.
 */
void arch_guess_row(uintptr_t pc, uintptr_t init, uintptr_t fini, struct cfi_row *row);

/* Corrects a frame's CFA where the last step left sp uncertain. Returns 0 if there is no telling. */
uintptr_t arch_settle_cfa(const struct cfi_row *row, uintptr_t registers[ARCH_REGISTERS], uintptr_t cfa);

/* The kernel's sigaction, which unlike glibc's accepts LEDGER_SIGNAL. */
struct kernel_sigaction {
    void *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};
void arch_signal_return(void);
enum { ARCH_SA_RESTORER = 0x04000000 };

/* A hooked CUDA call's arguments as words, whatever its signature: the registers, then the stack. */
enum { ARCH_CALL_WORDS = 24 };
struct call_arguments {
    uintptr_t word[ARCH_CALL_WORDS];
    double first_double;
};

/* Stubs pass their number to cuda_dispatch. Exported calls come first, then ARCH_BOUND_STUBS spare ones. */
#define ARCH_BOUND_STUBS 4096
#define ARCH_FIRST_BOUND_STUB 1024
extern const char arch_bound_stubs[];
