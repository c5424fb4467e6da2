/* All that depends on the CPU. Safe anywhere. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#if defined(__x86_64__)
#include "agent/os/arch_x86_64.h"
#else
#error "culeak does not support this CPU"
#endif

/* Fills in, by DWARF number, what unwinding needs of the caller's registers. */
void arch_read_registers(uintptr_t registers[ARCH_REGISTERS]);

void arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

uintptr_t arch_context_sp(const ucontext_t *context);

/* As arch_read_registers does, for an interrupted thread. */
void arch_context_callee_saved(const ucontext_t *context, uintptr_t registers[ARCH_REGISTERS]);

/* Calls `visit` on each area of an interrupted thread's saved registers. */
void arch_context_registers(const ucontext_t *context, void (*visit)(void *, const void *, size_t),
                            void *state);

/* If our signal made a system call fail with EINTR, arranges for it to be made again.
 * `token` is from ledger_call_token. */
void arch_restart_system_call(ucontext_t *context, uint32_t token);

bool arch_is_in_system_call(const ucontext_t *context);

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
