/* Stops the other threads by LEDGER_SIGNAL, which works under a debugger and can't be blocked through libc.
 * A thread inside the agent stops as it leaves. resume.h mends the call that the signal cuts short. */
#pragma once

#include <ucontext.h>

#include "agent/agent.h"

struct stopped_thread {
    int tid;
    int state;
    struct ledger_call system_call;
    bool is_asleep;
    char name[16];
    const ucontext_t *context;   /* NULL for the caller, and for a thread that did not stop. */
    const struct agent_tls *tls; /* NULL for a thread that did not stop. */
};

/* Returns the threads, the caller first and finished ones with tid 0; or NULL. Only under the scan's lock. */
const struct stopped_thread *stop_others(size_t *count);
void stop_release(void);
void stop_reset_in_child(void);

/* For the signal's handler. Returns the system call that the thread was seen in. */
struct ledger_call stop_this_thread(const ucontext_t *context);
