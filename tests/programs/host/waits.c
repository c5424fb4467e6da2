/* waits CASE: threads are in calls that a signal would cut short, while snapshots are taken.
 * No check depends on the machine's speed: a timeout that starts again at each snapshot never ends. */
#include <culeak.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "host.h"

enum { TIMEOUT_MS = 1500, BYTES = 1 << 20, PARTS = 4 };
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const struct timespec timeout = {TIMEOUT_MS / 1000, TIMEOUT_MS % 1000 * 1000000L};
static int unfinished;
static volatile bool is_over;
static unsigned char pattern[BYTES];

static void snapshot(void) { REQUIRE(culeak_snapshot("now.db") == 0); }

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static pthread_t start(void *(*function)(void *), long which) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, (void *)which) == 0);
    return thread;
}

static int quiet_socket(void) {
    int ends[2];
    struct timeval time = {timeout.tv_sec, timeout.tv_nsec / 1000};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time) == 0);
    return ends[0];
}

enum { WAITS = 12 };
static bool times_out(long which) {
    struct epoll_event event;
    sigset_t none;
    char byte;
    int word = 0;
    sigemptyset(&none);
    switch (which) {
    case 0: return poll(NULL, 0, TIMEOUT_MS) == 0;
    case 1: return ppoll(NULL, 0, &timeout, NULL) == 0;
    case 2: return select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = TIMEOUT_MS * 1000L}) == 0;
    case 3: return nanosleep(&timeout, NULL) == 0;
    case 4: return usleep(TIMEOUT_MS * 1000) == 0;
    case 5: return epoll_wait(epoll_create1(0), &event, 1, TIMEOUT_MS) == 0;
    case 6: return epoll_pwait(epoll_create1(0), &event, 1, TIMEOUT_MS, &none) == 0;
    case 7: return sigtimedwait(&none, NULL, &timeout) < 0 && errno == EAGAIN;
    case 8: return syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout) < 0 && errno == ETIMEDOUT;
    case 9: return recv(quiet_socket(), &byte, 1, 0) < 0 && errno == EAGAIN;
    case 10: return read(quiet_socket(), &byte, 1) < 0 && errno == EAGAIN;
    default: return fgetc(fdopen(quiet_socket(), "r")) == EOF && errno == EAGAIN;
    }
}

static void *wait_once(void *which) {
    double start_ms = now_ms();
    REQUIRE(times_out((long)which));
    REQUIRE(now_ms() - start_ms > TIMEOUT_MS - 20); /* A socket counts in ticks. */
    __atomic_sub_fetch(&unfinished, 1, __ATOMIC_SEQ_CST);
    return NULL;
}

static void timeouts(void) {
    unfinished = WAITS;
    for (long i = 0; i < WAITS; i++) pthread_detach(start(wait_once, i));
    for (double start_ms = now_ms(); __atomic_load_n(&unfinished, __ATOMIC_SEQ_CST); snapshot())
        REQUIRE(now_ms() - start_ms < 40 * TIMEOUT_MS);
}

/* These go from one call to another so quickly that /proc can't say which the signal will meet. */
static void *wait_briefly(void *unused) {
    int epoll = epoll_create1(0), word = 0;
    struct epoll_event event;
    sem_t never;
    sem_init(&never, 0, 0);
    for (long turn = 0; !is_over; turn++) {
        struct timespec brief = {0, 1000}, soon;
        REQUIRE(nanosleep(&brief, NULL) == 0);
        REQUIRE(ppoll(NULL, 0, &brief, NULL) == 0);
        REQUIRE(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &brief) < 0 && errno == ETIMEDOUT);
        clock_gettime(CLOCK_REALTIME, &soon);
        if (soon.tv_nsec < 999000000) soon.tv_nsec += 20000;
        REQUIRE(sem_timedwait(&never, &soon) < 0 && errno == ETIMEDOUT);
        if (turn % 8 == 0) REQUIRE(poll(NULL, 0, 1) == 0 && epoll_wait(epoll, &event, 1, 1) == 0);
    }
    return unused;
}

static void *fill_with_noise(void *unused) {
    static char noise[BYTES];
    for (int fd = open("/dev/urandom", O_RDONLY); !is_over;)
        REQUIRE(getrandom(noise, BYTES, 0) == BYTES && read(fd, noise, BYTES) == BYTES);
    return unused;
}

static void races(void) {
    pthread_t threads[7];
    for (size_t i = 0; i < COUNT_OF(threads); i++) threads[i] = start(i ? wait_briefly : fill_with_noise, 0);
    for (int i = 0; i < 50; i++) snapshot();
    is_over = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
}

enum { PIPES = 2, SENDERS = 6, TRANSFERS = 8 };
static int channels[TRANSFERS][2];
static unsigned char received[TRANSFERS][BYTES];

static void *transfer(void *argument) {
    long which = (long)argument, count;
    int fd = channels[which][1];
    unsigned char *data = which < SENDERS ? pattern : received[which];
    struct iovec pieces[] = {
        {data, 1000}, {data, 0}, {data + 1000, BYTES / 2}, {data + 1000 + BYTES / 2, BYTES / 2 - 1000}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces)};
    int file = memfd_create("pattern", 0);
    REQUIRE(write(file, pattern, BYTES) == BYTES);
    switch (which) {
    case 1: count = writev(fd, pieces, COUNT_OF(pieces)); break;
    case 3: count = send(fd, data, BYTES, 0); break;
    case 4: count = sendmsg(fd, &message, 0); break;
    case 5: count = sendfile(fd, file, &(off_t){0}, BYTES); break;
    case 6: count = recv(fd, data, BYTES, MSG_WAITALL); break;
    case 7: count = recvmsg(fd, &message, MSG_WAITALL); break;
    default: count = write(fd, data, BYTES);
    }
    REQUIRE(count == BYTES);
    return NULL;
}

static void transfers(void) {
    pthread_t threads[TRANSFERS];
    uint64_t state = 1;
    for (size_t i = 0; i < BYTES; i++) pattern[i] = random_below(&state, 256);
    for (long i = 0; i < TRANSFERS; i++) {
        REQUIRE((i < PIPES ? pipe(channels[i]) : socketpair(AF_UNIX, SOCK_STREAM, 0, channels[i])) == 0);
        threads[i] = start(transfer, i);
    }
    for (size_t done = 0; done < BYTES; done += BYTES / PARTS) {
        snapshot(), snapshot();
        for (int i = 0; i < TRANSFERS; i++)
            for (long at = done, count, end = done + BYTES / PARTS; at < end; at += count)
                REQUIRE((count = i < SENDERS ? read(channels[i][0], received[i] + at, end - at)
                                             : write(channels[i][0], pattern + at, end - at)) > 0);
    }
    for (int i = 0; i < TRANSFERS; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0 && memcmp(received[i], pattern, BYTES) == 0);
}

static __thread char *volatile handlers_frame;
// NOLINTNEXTLINE(bugprone-signal-handler): it only reads a register.
static void note_frame(int number) { handlers_frame = __builtin_frame_address(0); }

enum { LONG_WAITS = 3 };
static void *wait_long(void *which) {
    enum { HOUR_MS = 3600000 };
    struct epoll_event event;
    int ends[2];
    void *volatile held = malloc(777);
    REQUIRE(pipe(ends) == 0);
    if ((long)which == 0) REQUIRE(poll(NULL, 0, HOUR_MS) < 0 && errno == EINTR);
    if ((long)which == 1) REQUIRE(epoll_wait(epoll_create1(0), &event, 1, HOUR_MS) < 0 && errno == EINTR);
    if ((long)which == 2) REQUIRE(write(ends[1], pattern, BYTES) == fcntl(ends[1], F_GETPIPE_SZ));
    /* A collector's handler relies on being on the thread's own stack. */
    REQUIRE((uintptr_t)((char *)__builtin_frame_address(0) - handlers_frame) < 100000);
    free(held);
    return NULL;
}

static void interrupt(bool cancels) {
    pthread_t threads[LONG_WAITS];
    void *result;
    signal(SIGUSR1, note_frame);
    for (long i = 0; i < LONG_WAITS; i++) threads[i] = start(wait_long, i);
    for (int i = 0; i < 3; i++) usleep(50000), snapshot();
    for (int i = 0; i < LONG_WAITS; i++) {
        do cancels ? pthread_cancel(threads[i]) : pthread_kill(threads[i], SIGUSR1);
        while (usleep(10000), pthread_tryjoin_np(threads[i], &result) != 0);
        REQUIRE(result == (cancels ? PTHREAD_CANCELED : NULL));
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("timeouts")) timeouts();
    if (is_case("races")) races();
    if (is_case("transfers")) transfers();
    if (is_case("signals") || is_case("cancel")) interrupt(is_case("cancel"));
    puts("ok");
    return 0;
}
