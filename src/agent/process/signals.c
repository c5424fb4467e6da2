/* The agent handles a fatal signal only while the program leaves it at SIG_DFL, and the program still sees
 * SIG_DFL: Python, for one, installs its Ctrl-C handler only then. */
#include "agent/process/signals.h"

#include <errno.h>
#include <signal.h>
#include <time.h>

#include "agent/os/ledger_writer.h"
#include "agent/os/os.h"
#include "agent/process/endings.h"
#include "agent/scan/private_signal.h"
#include "agent/scan/resume.h"

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT,   SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                                    SIGFPE,  SIGUSR1, SIGSEGV,   SIGUSR2, SIGPIPE, SIGALRM, SIGTERM,
                                    SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGSYS};
static bool is_watching;
static int dying_of;

static bool is_fatal(int number) {
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (fatal_signals[i] == number) return true;
    return false;
}

/* sigfillset leaves it out. */
static const uint64_t private_signal_mask = 1ull << (LEDGER_SIGNAL - 1);

/* One that the thread's own instruction raised would only be raised again. */
static bool can_wait(int number) {
    return number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE &&
           number != SIGABRT && number != SIGTRAP && number != SIGSYS;
}

static void restore_default(int number) {
    struct kernel_sigaction by_default = {.handler = SIG_DFL};
    OS_CALL(SYS_rt_sigaction, number, &by_default, NULL, sizeof by_default.mask);
}

/* The tables are consistent only outside the agent. But a handler that interrupted the agent may be raising
 * the signal itself, or may never return, so a timer repeats the signal, and a second one does not wait. */
static bool defer(int number, const siginfo_t *info) {
    enum { PATIENCE_SECONDS = 2 };
    if (!tls.busy || tls.is_abandoned || tls.defer_fatal || !can_wait(number) ||
        (info->si_code == SI_TKILL && info->si_pid == os_pid()))
        return false;
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number, ._sigev_un._tid = os_tid()};
    int timer = 0;
    if (OS_CALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
        OS_CALL(SYS_timer_settime, timer, 0, (&(struct itimerspec){.it_value.tv_sec = PATIENCE_SECONDS}),
                NULL);
    tls.defer_fatal = number;
    return tls.deferred = true;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    if (can_wait(number) && os_pid() == 1) return; /* The first process of a container ignores these. */
    if (agent_owns_ledger()) {
        STORE(dying_of, number);
        if (defer(number, info)) return;
        OS_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &private_signal_mask, NULL, sizeof private_signal_mask);
        endings_die_of(number, resume_programs_context(context));
    }
    /* It stays blocked until this handler returns, so a core dump shows the place and cause of the fault.
     * ppoll and its like would block it again on the way out. */
    restore_default(number);
    sigdelset(&((ucontext_t *)context)->uc_sigmask, number);
    if (OS_CALL(SYS_rt_tgsigqueueinfo, os_pid(), os_tid(), number, info) != 0) os_raise(number);
}

void signals_note_pending(void) {
    uint64_t pending = 0, blocked = os_block_signals();
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    os_restore_signals(blocked);
    for (pending &= ~blocked; pending && !LOAD(dying_of); pending &= pending - 1) {
        struct kernel_sigaction action = {0};
        OS_CALL(SYS_rt_sigaction, __builtin_ctzll(pending) + 1, NULL, &action, sizeof action.mask);
        if (action.handler == on_fatal_signal) STORE(dying_of, __builtin_ctzll(pending) + 1);
    }
}

void signals_die_if_overtaken(void) {
    signals_note_pending();
    int number = os_pid() == 1 ? 0 : LOAD(dying_of);
    if (!number) return;
    ledger->status = number;
    STORE(ledger->ending, END_SIGNAL);
    uint64_t mask = 1ull << (number - 1);
    restore_default(number);
    OS_CALL(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    os_raise(number);
}

void signals_reset_in_child(void) {
    dying_of = 0;
    STORE(ledger->takes_signal, 1);
}

static struct sigaction watching_action(void) {
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    /* Until dying_of is set, or an exiting thread could stop this one and never learn of the signal. */
    action.sa_mask.__val[0] |= private_signal_mask;
    return action;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction watching = watching_action();
    if (is_watching && action && action->sa_handler == SIG_DFL && is_fatal(number)) action = &watching;
    int result = NEXT(sigaction)(number, action, old);
    if (result == 0 && old && old->sa_sigaction == on_fatal_signal)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

static sighandler_t set_handler(sighandler_t (*set)(int, sighandler_t), int number, sighandler_t handler) {
    sighandler_t old = set(number, handler);
    if (old != SIG_ERR && handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    return (void *)old == (void *)on_fatal_signal ? SIG_DFL : old;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define SET_HANDLER(name, next)                                                                              \
    EXPORT sighandler_t name(int number, sighandler_t handler) {                                             \
        return set_handler(NEXT(next), number, handler);                                                     \
    }
SET_HANDLER(signal, signal)
SET_HANDLER(bsd_signal, signal)
SET_HANDLER(ssignal, signal)
SET_HANDLER(sysv_signal, sysv_signal)
SET_HANDLER(__sysv_signal, sysv_signal)
SET_HANDLER(sigset, sigset)

void signals_stop_watching(void) {
    STORE(ledger->takes_signal, 0);
    is_watching = false;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction present;
        if (NEXT(sigaction)(fatal_signals[i], NULL, &present) == 0 && present.sa_sigaction == on_fatal_signal)
            NEXT(sigaction)(fatal_signals[i], &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
}

void signals_init(void) {
    is_watching = true;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        struct sigaction present;
        if (sigaction(fatal_signals[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &present, NULL);
    }
    private_signal_take();
    STORE(ledger->takes_signal, 1);
}
