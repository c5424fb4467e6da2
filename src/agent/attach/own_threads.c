#include "agent/attach/own_threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "agent/attach/heap_hooks.h"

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
