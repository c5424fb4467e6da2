/* The reentrancy guard, which every hook passes.
 *
 * The agent's folders are floors, and each uses only those below it. scripts/check_includes.py has the order.
 *
 * Lock order: scan, cycles, resources, mappings, threads, stacks, modules. A lock is taken only between
 * agent_enter and agent_leave, and no foreign code is called under one. The scan takes no lock but its own,
 * and a forked child resets them all, so fork takes none. */
#pragma once

#include "agent/ledger.h"
#include "agent/os/macros.h"
#include "agent/os/next.h"
#include "agent/os/recording.h"
#include "base/text.h"
#include "catalog/makers.h"
#include "model/kinds.h"

struct thread;

struct agent_tls {
    struct thread *thread;
    volatile bool busy;     /* Inside the agent or the allocator: nested calls pass through. */
    volatile bool deferred; /* A signal waits for the tables to be consistent again. */
    bool is_abandoned;      /* Busy for good, so nothing is worth waiting for. */
    bool defer_stop, defer_snapshot;
    int defer_fatal;
    uint32_t under; /* The site of the CUDA handle being created. */
    const void *cuda_call;
    const char *volatile moving; /* A block that realloc has taken out of the table, and so a root. */
    volatile size_t moving_bytes;
    uintptr_t anchor; /* Tells the scan that a dead thread's stack has not been reused. */
};
extern THREAD_LOCAL struct agent_tls tls;

/* Other libraries' constructors call the hooks before the agent's own has run. */
extern bool agent_is_constructed;

/* The one call upwards, defined in start/start.c: any hook may be the first to run in a program, a forked
 * child or a thread. It starts whichever of those is new, with the thread busy. Only for agent_enter_slowly.
 */
void agent_start(void);

bool agent_enter_slowly(void);
void agent_raise_deferred(void);

/* Returns whether the caller should record. If so, tls.thread is set and agent_leave must follow. */
ALWAYS_INLINE bool agent_enter(void) {
    if (UNLIKELY(tls.busy || !tls.thread || !*agent_recording)) return agent_enter_slowly();
    tls.busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

ALWAYS_INLINE void agent_leave(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    tls.busy = false;
    if (UNLIKELY(tls.deferred)) agent_raise_deferred();
}

/* To be called where the thread leaves its frames for good. If a signal handler thereby tears it out of the
 * agent, this frees the other threads and reports the gap. Safe anywhere. */
void agent_leave_for_good(void);
