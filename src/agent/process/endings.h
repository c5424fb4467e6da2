/* Gives each way of ending its final scan. */
#pragma once

#include <ucontext.h>

#include "agent/unwind/walk.h"

void endings_init(void);
void endings_reset_in_child(void);

/* Whether exit has begun. Safe anywhere. */
bool endings_is_exiting(void);

/* err, error and the last thread's end call exit from inside libc, past the hook. This finds that on the
 * stack. Enters the agent itself. */
void endings_notice_exit(struct caller caller);

/* Notes the moment when the program stopped working and began to shut down. Safe anywhere. */
void endings_note_shutdown(void);

/* From a signal handler. The other threads stay stopped. */
void endings_die_of(int signal, ucontext_t *context);

/* Around an exec that replaces this process. `live_sp` is from scan_live_sp. */
void endings_before_exec(uintptr_t live_sp);
void endings_exec_failed(void);
