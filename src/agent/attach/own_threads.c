#include "agent/attach/own_threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "agent/attach/heap_hooks.h"
#include "agent/os/ledger_writer.h"

/* sigfillset leaves out the signal by which setuid waits for every thread. */
bool own_threads_start(void *(*run)(void *), void *argument) {
    sigset_t all;
    uint64_t old_mask = 0;
    pthread_t id;
    sigfillset(&all);
    OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old_mask, sizeof old_mask);
    int error = NEXT(pthread_create)(&id, NULL, run, argument);
    os_restore_signals(old_mask);
    if (!error) NEXT(pthread_detach)(id);
    return !error;
}

void own_threads_begin(void) {
    heap_hooks_ignore_thread = true;
    OS_CALL(SYS_prctl, PR_SET_NAME, "culeak");
}

void own_threads_leave_out_time(void) {
    static THREAD_LOCAL uint64_t counted_ns;
    struct timespec time = {0};
    if (!heap_hooks_ignore_thread || OS_CALL(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time) != 0) return;
    uint64_t used_ns = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    if (!LOAD(ledger->pause_began_cpu_ns)) ADD(ledger->paused_cpu_ns, used_ns - counted_ns);
    counted_ns = used_ns;
}
