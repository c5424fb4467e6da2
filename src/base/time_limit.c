#include "base/time_limit.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf out_of_time;
static _Thread_local volatile sig_atomic_t is_working;

static void abandon(int number) {
    if (is_working) siglongjmp(out_of_time, 1);
}

static bool try_work(void (*work)(void *), void *state) {
    if (sigsetjmp(out_of_time, false)) {
        is_working = false;
        return false;
    }
    is_working = true;
    work(state);
    is_working = false;
    return true;
}

bool time_limit_run(void (*work)(void *), void *state, int milliseconds) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    timer_t timer;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) return work(state), true;

    struct sigaction old_action;
    sigset_t alarm, old_mask;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGRTMIN);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = abandon}, &old_action);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &old_mask);
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    timer_settime(timer, 0, &(struct itimerspec){.it_value = limit}, NULL);

    bool has_finished = try_work(work, state);

    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(SIGRTMIN, &old_action, NULL);
    return has_finished;
}
