/* A lock's word names its holder, so that a thread that is torn out of the agent can give back just its own.
 */
#include <linux/futex.h>

#include "agent/os/os.h"

enum { CONTENDED = 1, MAX_NESTING = 8 };

/* The locks that this thread holds or is waiting for. */
static THREAD_LOCAL struct lock *volatile wanted[MAX_NESTING];
static THREAD_LOCAL volatile unsigned nesting;

static int own_tag(void) { return (int)((uintptr_t)wanted >> 4 << 2 & INT32_MAX) | 2; }

static bool change(struct lock *lock, int from, int to) {
    return __atomic_compare_exchange_n(&lock->state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

void lock_acquire(struct lock *lock) {
    wanted[nesting++ % MAX_NESTING] = lock;
    for (int spins = 0; spins < 200; spins++)
        if (!LOAD(lock->state) && change(lock, 0, own_tag())) return;
    while (!change(lock, 0, own_tag() | CONTENDED)) {
        int held = LOAD(lock->state);
        if (held && change(lock, held, held | CONTENDED)) os_wait(&lock->state, held | CONTENDED);
    }
}

void lock_release(struct lock *lock) {
    if (__atomic_exchange_n(&lock->state, 0, __ATOMIC_RELEASE) & CONTENDED)
        OS_CALL(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    nesting--;
}

void lock_release_all(void) {
    for (size_t i = 0; i < MAX_NESTING; i++) {
        struct lock *lock = wanted[i];
        if (!lock) continue;
        if ((LOAD(lock->state) & ~CONTENDED) == own_tag()) STORE(lock->state, 0);
        os_wake(&lock->state); /* The thread may have been about to wake a waiter, or been woken itself. */
    }
}

bool lock_is_stuck(struct lock *lock) {
    enum { PATIENCE_STEPS = 10000, STEP_US = 250 };
    int holder = LOAD(lock->state) & ~CONTENDED;
    for (int steps = 0; holder && (LOAD(lock->state) & ~CONTENDED) == holder; steps++) {
        if (steps == PATIENCE_STEPS) return true;
        os_sleep_us(STEP_US);
    }
    return false;
}
