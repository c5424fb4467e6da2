#include "agent/scan/remainders.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>

#include "agent/os/os.h"
#include "agent/scan/call_notes.h"

#define NEVER UINT64_MAX
#define SECOND_NS 1000000000ull

enum {
    LONGEST_TRANSFER_BYTES = 0x7ffff000,
    MEMORY_DEVICES = 1, /* The major number of /dev/zero and /dev/urandom. */
};

/* Anything over a century is as good as no timeout. */
static uint64_t duration_ns(int64_t seconds, int64_t nanoseconds) {
    return seconds >> 32 ? NEVER : (uint64_t)seconds * SECOND_NS + (uint64_t)nanoseconds;
}

static bool is_in_milliseconds(const struct system_call *call) {
#ifdef SYS_epoll_wait
    if (call->number == SYS_epoll_wait) return true;
#endif
    return call->number == SYS_epoll_pwait;
}

/* The argument with a timeout of which the kernel keeps no account, or 0. */
static int timeout_argument(const struct system_call *call) {
    if (is_in_milliseconds(call) || call->number == OS_EPOLL_PWAIT2 || call->number == SYS_semtimedop)
        return 3;
    return call->number == SYS_rt_sigtimedwait ? 2 : call->number == SYS_io_getevents ? 4 : 0;
}

static uint64_t own_timeout_ns(const struct system_call *call) {
    int at = timeout_argument(call);
    long timeout = call->arguments[at];
    if (is_in_milliseconds(call)) return (int)timeout < 0 ? NEVER : (uint64_t)(int)timeout * 1000000;
    const struct timespec *time = (const struct timespec *)timeout;
    return at && time ? duration_ns(time->tv_sec, time->tv_nsec) : NEVER;
}

static bool kernel_keeps_deadline(const struct system_call *call) {
    const long *arguments = call->arguments;
    switch (call->number) {
#ifdef SYS_poll
    case SYS_poll: return (int)arguments[2] >= 0;
#endif
    case SYS_nanosleep:
    case SYS_restart_syscall: return true;
    case SYS_clock_nanosleep: return !(arguments[1] & TIMER_ABSTIME);
    case SYS_futex: return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && arguments[3];
    default: return false;
    }
}

/* What a call waits for on its descriptor, or 0. */
static short events_of(const struct system_call *call) {
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4: return POLLIN;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect: return POLLOUT;
    default: return 0;
    }
}

/* 0 if it is no socket. */
static int socket_option(long fd, int name) {
    int value = 0;
    OS_CALL(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static uint64_t sockets_timeout_ns(const struct system_call *call) {
    struct timeval time = {0};
    if (events_of(call))
        OS_CALL(SYS_getsockopt, call->arguments[0], SOL_SOCKET,
                events_of(call) == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &time, &(socklen_t){sizeof time});
    return time.tv_sec || time.tv_usec ? duration_ns(time.tv_sec, time.tv_usec * 1000) : NEVER;
}

static int flags_of(const struct system_call *call) {
    if (call->number == SYS_sendto || call->number == SYS_recvfrom) return (int)call->arguments[3];
    return call->number == SYS_sendmsg || call->number == SYS_recvmsg ? (int)call->arguments[2] : 0;
}

/* The next piece of a transfer's buffers after its result; empty at the end, or for any other call. */
static struct iovec next_piece(const struct system_call *call) {
    const long *arguments = call->arguments;
    const struct msghdr *message = (const struct msghdr *)arguments[1];
    struct iovec whole = {(void *)arguments[1], (size_t)arguments[2]};
    const struct iovec *pieces = &whole;
    size_t count = 1, done = (size_t)call->result;
    switch (call->number) {
    case SYS_read:
    case SYS_write:
    case SYS_sendto:
    case SYS_recvfrom: break;
    case SYS_sendfile: whole.iov_len = (size_t)arguments[3]; break;
    case SYS_getrandom: whole = (struct iovec){(void *)arguments[0], (size_t)arguments[1]}; break;
    case SYS_writev: pieces = (const struct iovec *)arguments[1], count = (unsigned)arguments[2]; break;
    case SYS_sendmsg:
    case SYS_recvmsg: pieces = message->msg_iov, count = message->msg_iovlen; break;
    default: count = 0;
    }
    size_t room = done < LONGEST_TRANSFER_BYTES ? LONGEST_TRANSFER_BYTES - done : 0;
    for (; count && done >= pieces->iov_len; count--) done -= pieces++->iov_len;
    if (!count) return (struct iovec){0};
    size_t left = pieces->iov_len - done;
    return (struct iovec){(char *)pieces->iov_base + done, left < room ? left : room};
}

/* Whether only a signal, an error or a timeout can make the call return less than it was asked for. */
static bool transfers_all(const struct system_call *call) {
    long fd = call->arguments[0];
    struct stat file = {0};
    if (call->number == SYS_getrandom) return true;
    if (OS_CALL(SYS_fstat, fd, &file) != 0) return false;
    if (call->number == SYS_read) return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES;
    if (OS_CALL(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK || flags_of(call) & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB))
        return false;
    bool is_stream = S_ISSOCK(file.st_mode) && socket_option(fd, SO_TYPE) == SOCK_STREAM;
    /* Receiving on would drop any descriptors that come with the rest. */
    if (call->number == SYS_recvmsg && ((const struct msghdr *)call->arguments[1])->msg_control) return false;
    if (events_of(call) == POLLIN) return is_stream && flags_of(call) & MSG_WAITALL;
    return is_stream || S_ISFIFO(file.st_mode) ||
           (S_ISCHR(file.st_mode) && OS_CALL(SYS_ioctl, fd, TIOCGWINSZ, &(struct winsize){0}) == 0);
}

enum remedy remainder_remedy(const struct system_call *call) {
    if (call->result > 0)
        return next_piece(call).iov_len && transfers_all(call) ? REMEDY_TRANSFER : REMEDY_NONE;
    if (call->result != -EINTR || call->number == SYS_close)
        return REMEDY_NONE; /* A close has taken effect. */
    if (kernel_keeps_deadline(call)) return REMEDY_KERNELS_DEADLINE;
    if (own_timeout_ns(call) != NEVER) return REMEDY_OWN_DEADLINE;
    return sockets_timeout_ns(call) != NEVER ? REMEDY_SOCKETS_DEADLINE : REMEDY_REPEAT;
}

static uint64_t programs_mask(const ucontext_t *context) { return context->uc_sigmask.__val[0]; }

bool remainder_has_signal(const ucontext_t *context) {
    uint64_t pending = 0;
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    return pending & ~programs_mask(context) & ~(1ull << (LEDGER_SIGNAL - 1));
}

static NOINLINE long call_under(struct remainder *rest, uint64_t mask, struct system_call call) {
    rest->step = (struct unmasked_call){.call = call, .mask = mask, .all_signals = UINT64_MAX};
    if (!filters_tolerate(&call)) return -ENOSYS;
    if (!__builtin_setjmp(rest->place)) arch_make_unmasked_call(&rest->step);
    return rest->step.call.result;
}

/* Returns whether a handler of the program's ran, which ends the call. Another thread may take the signal
 * first. */
static bool take_signal(struct remainder *rest) {
    uint64_t mask = programs_mask(rest->context);
    while (remainder_has_signal(rest->context)) {
        struct timespec zero = {0};
        long result =
            call_under(rest, UINT64_MAX,
                       (struct system_call){SYS_ppoll, {0, 0, (long)&zero, (long)&mask, sizeof mask}, 0});
        if (!rest->step.was_cut) return result == -EINTR;
    }
    return false;
}

/* Returns false if the private signal cut it short before it had a result. */
static bool step(struct remainder *rest, struct system_call call, long *result) {
    bool is_over = take_signal(rest);
    rest->step.was_cut = false;
    *result = is_over ? -EINTR : call_under(rest, programs_mask(rest->context), call);
    return *result != -EINTR || !rest->step.was_cut;
}

/* A call that was made past the hooks is timed from now, so its timeout starts again just once. */
static uint64_t deadline_of(const struct system_call *call, uint64_t timeout_ns) {
    uint64_t now_ns = os_now_ns(), noted_ns = call_note.start_ns + CALL_NOTE_LAG_NS;
    bool is_noted = call_note.key == call_note_key(call->arguments[0], call->arguments[1]);
    return timeout_ns == NEVER ? NEVER : (is_noted && noted_ns < now_ns ? noted_ns : now_ns) + timeout_ns;
}

static struct timespec time_until(uint64_t deadline_ns) {
    uint64_t now_ns = os_now_ns(), left_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
    return (struct timespec){(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};
}

static long wait_out_own_deadline(struct remainder *rest, struct system_call call) {
    uint64_t deadline_ns = deadline_of(&call, own_timeout_ns(&call));
    struct timespec left;
    long result;
    do {
        left = time_until(deadline_ns);
        long milliseconds = left.tv_sec * 1000 + (left.tv_nsec + 999999) / 1000000;
        call.arguments[timeout_argument(&call)] = is_in_milliseconds(&call) ? milliseconds : (long)&left;
    } while (!step(rest, call, &result));
    return result;
}

/* Returns the events, 0 at the deadline, or minus an error number. */
static long await(struct remainder *rest, const struct system_call *call, uint64_t deadline_ns) {
    struct pollfd watched = {(int)call->arguments[0], events_of(call), 0};
    struct timespec left;
    long result;
    do left = time_until(deadline_ns);
    while (!step(
        rest, (struct system_call){SYS_ppoll, {(long)&watched, 1, deadline_ns == NEVER ? 0 : (long)&left}, 0},
        &result));
    return result > 0 ? watched.revents : result;
}

/* A socket is not let block, since its timeout would start again. */
static struct system_call call_for_piece(const struct system_call *call, struct iovec piece, bool is_socket) {
    const long *given = call->arguments;
    long start = (long)piece.iov_base, size = (long)piece.iov_len, flags = flags_of(call) | MSG_DONTWAIT;
    if (call->number == SYS_getrandom) return (struct system_call){SYS_getrandom, {start, size, given[2]}, 0};
    if (call->number == SYS_sendfile)
        return (struct system_call){SYS_sendfile, {given[0], given[1], given[2], size}, 0};
    if (events_of(call) == POLLIN)
        return (struct system_call){is_socket ? SYS_recvfrom : SYS_read, {given[0], start, size, flags}, 0};
    return (struct system_call){is_socket ? SYS_sendto : SYS_write,
                                {given[0], start, size, (flags & ~MSG_FASTOPEN) | MSG_NOSIGNAL},
                                0};
}

/* As in the kernel, an error leaves the count so far, and is met by the program's next call. */
static void finish_transfer(struct remainder *rest, struct system_call *call) {
    bool has_descriptor = events_of(call);
    int domain = has_descriptor ? socket_option(call->arguments[0], SO_DOMAIN) : 0;
    uint64_t timeout_ns = sockets_timeout_ns(call), deadline_ns = deadline_of(call, timeout_ns);
    for (struct iovec piece; (piece = next_piece(call)).iov_len;) {
        /* A local socket allows each part of what is sent the whole timeout. */
        if (domain == AF_UNIX && events_of(call) == POLLOUT && timeout_ns != NEVER)
            deadline_ns = os_now_ns() + timeout_ns;
        long events = has_descriptor ? await(rest, call, deadline_ns) : POLLIN, more;
        if (events <= 0 || events & (POLLERR | POLLNVAL)) return;
        struct system_call next = call_for_piece(call, piece, domain);
        bool may_block = next.number != SYS_sendto && next.number != SYS_recvfrom;
        if (!step(rest, next, &more) || (more == -EAGAIN && !may_block)) continue;
        if (more <= 0) return;
        call->result += more;
        if (may_block && (size_t)more < piece.iov_len && !rest->step.was_cut) return;
    }
}

bool remainder_run(const ucontext_t *context, struct system_call *call) {
    struct remainder rest = {.context = context};
    long result = 0;
    switch (remainder_remedy(call)) {
    case REMEDY_NONE: return true;
    case REMEDY_REPEAT: return take_signal(&rest);
    case REMEDY_TRANSFER: finish_transfer(&rest, call); return true;
    case REMEDY_OWN_DEADLINE: result = wait_out_own_deadline(&rest, *call); break;
    case REMEDY_KERNELS_DEADLINE:
        while (!step(&rest, (struct system_call){.number = SYS_restart_syscall}, &result)) continue;
        break;
    case REMEDY_SOCKETS_DEADLINE:
        result = await(&rest, call, deadline_of(call, sockets_timeout_ns(call)));
        if (result > 0) return false;
        if (!result) result = call->number == SYS_connect ? -EINPROGRESS : -EAGAIN;
        break;
    }
    if (result == -ENOSYS) return false; /* An emulator's or a sandbox's answer. */
    call->result = result;
    return true;
}
