/* A server may keep the only pointer to a connection in the kernel, as its epoll_event's data. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

#include "agent/scan/state.h"

/* One bit for each descriptor that was used as a set. It may have been closed since. */
enum { MAX_DESCRIPTOR = 1 << 16 };
static uint64_t sets[MAX_DESCRIPTOR / 64];

EXPORT int epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    uint64_t bit = 1ull << (unsigned)set % 64;
    if (set >= 0 && set < MAX_DESCRIPTOR && !(LOAD(sets[set / 64]) & bit))
        __atomic_fetch_or(&sets[set / 64], bit, __ATOMIC_RELAXED);
    return NEXT(epoll_ctl)(set, operation, fd, event);
}

/* Returns how much is left of an unfinished line, which it moves to the front. */
static size_t take_lines(struct scan *scan, char *text, size_t length) {
    char *line = text;
    for (char *end; (end = memchr(line, '\n', length - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        const char *data = text_starts_with(line, "tfd:") ? strstr(line, "data:") : NULL;
        if (data) SCAN_PUSH(scan, &scan->epoll_data, uintptr_t, strtoul(data + strlen("data:"), NULL, 16));
    }
    size_t rest = length - (size_t)(line - text);
    memmove(text, line, rest);
    return rest;
}

static void read_set(struct scan *scan, int set) {
    static char text[4096];
    char path[64];
    os_put_number(os_put_text(path, "/proc/thread-self/fdinfo/"), (uint64_t)set);
    int fd = os_open(path, O_RDONLY);
    if (fd < 0) return;
    size_t rest = 0;
    for (long count; (count = OS_CALL(SYS_read, fd, text + rest, sizeof text - rest)) > 0;)
        rest = take_lines(scan, text, rest + (size_t)count);
    os_close(fd);
}

void roots_add_epoll_sets(struct scan *scan) {
    for (int word = 0; word < (int)COUNT_OF(sets); word++)
        for (uint64_t bits = LOAD(sets[word]); bits; bits &= bits - 1)
            read_set(scan, 64 * word + __builtin_ctzll(bits));
    uintptr_t start = (uintptr_t)scan->epoll_data.items;
    roots_add(scan, &scan->roots, (struct root_area){.root = ROOT_EPOLL}, start,
              start + scan->epoll_data.count * sizeof start);
}
