/* Hooks of calls that may wait. Most end in a tail call, which only this file is compiled to make. */
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include "agent/handles/thread_lives.h"
#include "agent/heap/mapping_hooks.h"

/* The claim comes first: once joined, the handle may be another thread's. */
EXPORT int pthread_join(pthread_t id, void **result) {
    thread_lives_claim(id);
    return NEXT(pthread_join)(id, result);
}

EXPORT int thrd_join(thrd_t id, int *result) {
    thread_lives_claim(id);
    return NEXT(thrd_join)(id, result);
}

EXPORT int pthread_detach(pthread_t id) {
    thread_lives_claim(id);
    return NEXT(pthread_detach)(id);
}

EXPORT int thrd_detach(thrd_t id) {
    thread_lives_claim(id);
    return NEXT(thrd_detach)(id);
}

static int after_join(pthread_t id, int error) {
    if (!error) thread_lives_note_joined(id);
    return error;
}

/* These three may give up, so they must see the result. */
EXPORT int pthread_tryjoin_np(pthread_t id, void **result) {
    return after_join(id, NEXT(pthread_tryjoin_np)(id, result));
}

EXPORT int pthread_timedjoin_np(pthread_t id, void **result, const struct timespec *deadline) {
    return after_join(id, NEXT(pthread_timedjoin_np)(id, result, deadline));
}

int pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock, const struct timespec *deadline);
EXPORT int pthread_clockjoin_np(pthread_t id, void **result, clockid_t clock,
                                const struct timespec *deadline) {
    return after_join(id, NEXT(pthread_clockjoin_np)(id, result, clock, deadline));
}

/* libc declares it with "...", which is passed as named words are on both processors, but allows no tail
 * call. */
typedef long system_call(long number, long a, long b, long c, long d, long e, long f);
EXPORT system_call any_system_call __asm__("syscall");

long any_system_call(long number, long a, long b, long c, long d, long e, long f) {
    if (mapping_hooks_watch(number)) {
        long result = mapping_hooks_system_call(CALLER, number, a, b, c, d, e, f);
        __asm__ volatile("" ::: "memory"); /* The frame that CALLER names must outlast the call. */
        return result;
    }
    /* An allocator may call this before there is anything to look it up with. No thread-local variable may be
     * read here, since the call may be one that switches them. */
    if (!agent_is_constructed) return mapping_hooks_errno(OS_CALL(number, a, b, c, d, e, f));
    return ((system_call *)(void *)NEXT(syscall))(number, a, b, c, d, e, f);
}
