#include "agent/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <time.h>

size_t os_page_bytes(void) {
    static size_t page_bytes;
    if (!page_bytes) page_bytes = getauxval(AT_PAGESZ);
    return page_bytes;
}

uint64_t os_limit(int resource) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    OS_CALL(SYS_prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t os_now_ns(void) {
    struct timespec time = {0};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return nanoseconds(time);
}

uint64_t os_cpu_ns(void) {
    struct timespec time = {0};
    OS_CALL(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
    return nanoseconds(time);
}

/* nanosleep would make the kernel forget the deadline of the call that a handler has interrupted. */
void os_sleep_us(long microseconds) {
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    OS_CALL(SYS_ppoll, NULL, 0, &time);
}

int os_open(const char *path, int flags) {
    return (int)OS_CALL(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

long os_read_file(const char *path, char *buffer, size_t capacity) {
    int fd = os_open(path, O_RDONLY);
    if (fd < 0) return -1;
    size_t length = 0;
    for (long got; length + 1 < capacity; length += (size_t)got)
        if ((got = OS_CALL(SYS_read, fd, buffer + length, capacity - 1 - length)) <= 0) break;
    os_close(fd);
    buffer[length] = '\0';
    return (long)length;
}

bool os_is_readable(uintptr_t address) {
    /* The kernel reads the new mask before it rejects the operation. */
    address &= ~(uintptr_t)7;
    return address && OS_CALL(SYS_rt_sigprocmask, -1, address, NULL, 8) != -EFAULT;
}

bool os_thread_exists(int tid) { return OS_CALL(SYS_tgkill, os_pid(), tid, 0) != -ESRCH; }

void os_raise(int signal) { OS_CALL(SYS_tgkill, os_pid(), os_tid(), signal); }

bool os_send_request(int tid, int request) {
    siginfo_t info = {.si_signo = LEDGER_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_int = request;
    return OS_CALL(SYS_rt_tgsigqueueinfo, os_pid(), tid, LEDGER_SIGNAL, &info) == 0;
}

char *os_put_text(char *end, const char *text) {
    while ((*end = *text++)) end++;
    return end;
}

char *os_put_number(char *end, uint64_t number) {
    size_t digits = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10) digits++;
    for (size_t i = digits; i-- > 0; number /= 10) end[i] = (char)('0' + number % 10);
    end[digits] = '\0';
    return end + digits;
}

void os_wait(int *word, int expected) { OS_CALL(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected); }

void os_wake(int *word) { OS_CALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

uint64_t os_block_signals(void) {
    uint64_t all = UINT64_MAX, old = 0;
    OS_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &all, &old, sizeof all);
    return old;
}

void os_restore_signals(uint64_t mask) { OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask); }
