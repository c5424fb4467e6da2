#include "agent/agent.h"

#include <errno.h>

#include "agent/os/os.h"

THREAD_LOCAL struct agent_tls tls;
bool agent_is_constructed;

bool agent_enter_slowly(void) {
    if (tls.busy) return false;
    tls.busy = true;
    int saved_errno = errno;
    agent_start();
    errno = saved_errno;
    if (*agent_recording && tls.thread) return true;
    agent_leave();
    return false;
}

void agent_raise_deferred(void) {
    tls.deferred = false;
    if (__atomic_exchange_n(&tls.defer_stop, false, __ATOMIC_RELAXED))
        os_send_request(os_tid(), LEDGER_SIGNAL_STOP);
    if (__atomic_exchange_n(&tls.defer_snapshot, false, __ATOMIC_RELAXED))
        os_send_request(os_tid(), LEDGER_SIGNAL_SNAPSHOT);
    int fatal = __atomic_exchange_n(&tls.defer_fatal, 0, __ATOMIC_RELAXED);
    if (fatal) os_raise(fatal);
}

void agent_leave_for_good(void) {
    if (!tls.busy || !agent_owns_ledger()) return;
    tls.is_abandoned = true;
    lock_release_all();
    agent_gap(GAP_HOOK_ABANDONED, NULL);
    if (tls.deferred) agent_raise_deferred();
}
