#include "agent/python/gil.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "agent/loader/rebinding.h"

/* No look takes so long, but a signal handler that interrupts one may never return. */
static const uint64_t most_kept_ns = 10000000000;

static uint64_t kept_until_ns;
static pthread_t keeper;

static int wait_for_turn(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    int error = pthread_cond_timedwait(condition, mutex, deadline);
    bool is_kept = error == ETIMEDOUT && LOAD(kept_until_ns) &&
                   !pthread_equal(LOAD(keeper), pthread_self()) && os_now_ns() < LOAD(kept_until_ns);
    return is_kept ? 0 : error;
}

static void redirect(void *interpreter, const char *name, uintptr_t *slot, bool is_unbound) {
    if (strcmp(name, "pthread_cond_timedwait") == 0)
        rebinding_write(interpreter, (uintptr_t)slot, (uintptr_t)wait_for_turn);
}

void gil_watch(const struct module *interpreter) {
    rebinding_each_slot(interpreter, redirect, (void *)interpreter);
}

void gil_keep(bool keeps) {
    STORE(keeper, pthread_self());
    STORE(kept_until_ns, keeps ? os_now_ns() + most_kept_ns : 0);
}
