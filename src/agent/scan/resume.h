/* Hides the private signal from the system call that it cuts short.
 *
 * A wait with no timeout, or with one that needs no mending, is simply made again. For the rest of a timeout
 * or of a transfer the thread stays in the handler, under the program's signal mask, and then returns with
 * the result that the call would have had. It can't leave sooner, since the kernel forgets a call's deadline
 * when a handler returns. Meanwhile the handler's frame is moved to the thread's own stack, where the
 * program's handlers expect to run. */
#pragma once

#include <ucontext.h>

#include "agent/os/arch.h"

/* Does a signal's work, given where the program was. Returns the system call that it was seen in. */
typedef struct ledger_call resume_work(const ucontext_t *context);

/* For the handler. Returns a context for resume_finish, or NULL. If the thread was already finishing a call,
 * this goes back to that and does not return. */
ucontext_t *resume_after(resume_work *work, ucontext_t *context);

/* Where the program was, when another signal finds the thread finishing a call; or else `context` itself. */
const ucontext_t *resume_programs_context(const ucontext_t *context);

/* For arch_private_signal_entry. */
void resume_finish(ucontext_t *context);
