/* All that depends on the CPU. Safe anywhere.
 *
 * The entry points of the hooks that need assembly lie here too. Only the program calls them, and they lead
 * straight to cuda_dispatch and to the route_ functions of loader_hooks.c. */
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

/* If our signal made a system call fail with EINTR, arranges for it to be made again.
 * `call` is what the thread was doing just before, if that is known. */
void arch_restart_system_call(ucontext_t *context, struct ledger_call call);

bool arch_is_in_system_call(const ucontext_t *context);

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
