/* Hooks of calls that may wait. Most end in a tail call, which only this file is compiled to make. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <threads.h>
#include <unistd.h>

#include "agent/handles/thread_lives.h"
#include "agent/heap/mapping_hooks.h"
#include "agent/process/confinement.h"
#include "agent/process/locking.h"
#include "agent/scan/call_notes.h"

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

/* Calls whose timeout, or whose socket's, a scan must not start again. Both processors pass their arguments
 * as words, so one type serves for all. An allocator may read a file before anything can be looked up, but a
 * thread that a constructor has started must be able to be cancelled. */
typedef long wait_function(long a, long b, long c, long d, long e, long f);
#define NOTED(name, number)                                                                                  \
    EXPORT wait_function noted_##name __asm__(#name);                                                        \
    long noted_##name(long a, long b, long c, long d, long e, long f) {                                      \
        if ((number) >= 0 && !agent_is_constructed && os_tid() == os_pid())                                  \
            return mapping_hooks_errno(arch_syscall(number, a, b, c, d, e, f));                              \
        call_note_take(ARCH_NUMBER_UNKNOWN, a, b);                                                           \
        return ((wait_function *)(void *)NEXT(name))(a, b, c, d, e, f);                                      \
    }
NOTED(read, SYS_read)
NOTED(write, SYS_write)
NOTED(readv, -1)
NOTED(writev, -1)
NOTED(recv, -1)
NOTED(recvfrom, -1)
NOTED(recvmsg, -1)
NOTED(send, -1)
NOTED(sendto, -1)
NOTED(sendmsg, -1)
NOTED(accept, -1)
NOTED(accept4, -1)
NOTED(connect, -1)
NOTED(epoll_wait, -1)
NOTED(epoll_pwait, -1)
NOTED(sigtimedwait, -1)
NOTED(semtimedop, -1)

// NOLINTBEGIN(bugprone-reserved-identifier): what _FORTIFY_SOURCE calls instead.
wait_function __read_chk, __recv_chk, __recvfrom_chk;
NOTED(__read_chk, -1)
NOTED(__recv_chk, -1)
NOTED(__recvfrom_chk, -1)
// NOLINTEND(bugprone-reserved-identifier)

static bool may_have_timeout(long number) {
    return number == SYS_futex || number == SYS_epoll_pwait || number == OS_EPOLL_PWAIT2 ||
           number == SYS_io_getevents || number == SYS_rt_sigtimedwait;
}

/* libc declares it with "...", which is passed as named words are on both processors, but allows no tail
 * call. */
typedef long system_call_function(long number, long a, long b, long c, long d, long e, long f);
EXPORT system_call_function any_system_call __asm__("syscall");

long any_system_call(long number, long a, long b, long c, long d, long e, long f) {
    if (mapping_hooks_watch(number)) {
        long result = mapping_hooks_system_call(CALLER, number, a, b, c, d, e, f);
        __asm__ volatile("" ::: "memory"); /* The frame that CALLER names must outlast the call. */
        return result;
    }
    if (confinement_watches(number))
        return mapping_hooks_errno(confinement_system_call(number, a, b, c, d, e));
    if (number == SYS_mlockall) return mapping_hooks_errno(locking_lock_all((int)a));
    /* An allocator may call this before there is anything to look it up with. Most calls must not touch a
     * thread-local variable, since the call may be one that switches them. */
    if (!agent_is_constructed) return mapping_hooks_errno(OS_PROGRAMS_CALL(number, a, b, c, d, e, f));
    if (may_have_timeout(number)) call_note_take(number, a, b);
    return ((system_call_function *)(void *)NEXT(syscall))(number, a, b, c, d, e, f);
}
