#include "agent/process/confinement.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "agent/heap/mapping_hooks.h"
#include "agent/os/ledger_writer.h"
#include "agent/process/signals.h"

/* Libraries find out what the kernel supports by calls that it must refuse. */
static bool is_whole(const struct sock_fprog *filter) {
    return os_is_readable((uintptr_t)filter) && filter->len && filter->len <= BPF_MAXINSNS &&
           os_is_readable((uintptr_t)filter->filter) &&
           os_is_readable((uintptr_t)(filter->filter + filter->len - 1));
}

/* The agent must withdraw first, since afterwards it may not be allowed to. */
static long confine(const struct sock_fprog *filter, const struct system_call *call) {
    const volatile int *recording = agent_recording;
    bool was_recording = agent_owns_ledger(),
         had_gap = was_recording && LOAD(ledger->gaps) >> GAP_CONFINED & 1;
    size_t mark = filters_add(filter);
    bool withdraws = was_recording && !filters_let_agent_work();
    if (withdraws) {
        agent_gap(GAP_CONFINED, NULL);
        agent_stop_recording();
        signals_stop_watching();
    }
    const long *given = call->arguments;
    long result = OS_PROGRAMS_CALL(call->number, given[0], given[1], given[2], given[3], given[4]);
    if (result >= 0) return result;
    filters_forget(mark);
    if (!withdraws || !filters_let_agent_work()) return result;
    if (!had_gap) __atomic_fetch_and(&ledger->gaps, ~(1u << GAP_CONFINED), __ATOMIC_RELAXED);
    STORE(agent_recording, recording);
    signals_init();
    return result;
}

long confinement_system_call(long number, long a, long b, long c, long d, long e) {
    bool is_prctl = number == SYS_prctl, sets_mode = is_prctl && (int)a == PR_SET_SECCOMP;
    bool is_strict =
        is_prctl ? sets_mode && (int)b == SECCOMP_MODE_STRICT : (int)a == SECCOMP_SET_MODE_STRICT && !(int)b;
    bool is_filter =
        is_prctl ? sets_mode && (int)b == SECCOMP_MODE_FILTER : (int)a == SECCOMP_SET_MODE_FILTER;
    const struct sock_fprog *filter = is_filter ? (const struct sock_fprog *)c : NULL;
    if (is_strict || (filter && is_whole(filter)))
        return confine(filter, &(struct system_call){number, {a, b, c, d, e}, 0});
    return OS_PROGRAMS_CALL(number, a, b, c, d, e);
}

/* libc declares it with "...", which is passed as named words are on both processors. */
typedef int prctl_function(int option, long b, long c, long d, long e);
EXPORT prctl_function any_prctl __asm__("prctl");

int any_prctl(int option, long b, long c, long d, long e) {
    if (option != PR_SET_SECCOMP && agent_is_constructed)
        return ((prctl_function *)(void *)NEXT(prctl))(option, b, c, d, e);
    return (int)mapping_hooks_errno(confinement_system_call(SYS_prctl, option, b, c, d, e));
}
