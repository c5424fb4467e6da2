/* Gives each way of ending its final scan. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

void endings_init(void);

/* From a signal handler. The other threads stay stopped. */
void endings_die_of(int signal, const ucontext_t *context);

/* Around an exec that replaces this process. `live_sp` is from scan_live_sp. */
void endings_before_exec(uintptr_t live_sp);
void endings_exec_failed(void);

/* For an exit past libc, by code that does not run on the thread's stack. */
void endings_exit_from_own_stack(int status);
