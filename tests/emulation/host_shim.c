/* Preloaded into qemu, to hide things that a guest would not meet on an Arm machine. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "settings.h"

/* qemu's first thread is its own, and would look like one of the program's that does not stop for the scan.
 * All that it does is free memory later. */
int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    static void *(*qemus_own)(void *);
    if (!qemus_own) qemus_own = start;
    if (start == qemus_own) return 0;
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return real(id, attributes, start, argument);
}

/* qemu tells the guest that pages have PAGE_BYTES, but passes on mincore and the page map in the host's. */
enum { HOST_PAGE_BYTES = 4096, PARTS = PAGE_BYTES / HOST_PAGE_BYTES };

int mincore(void *start, size_t size_bytes, unsigned char *resident) {
    for (size_t page = 0; page * PAGE_BYTES < size_bytes; page++) {
        unsigned char parts[PARTS] = {0};
        if (syscall(SYS_mincore, (char *)start + page * PAGE_BYTES, PAGE_BYTES, parts) != 0) return -1;
        resident[page] = 0;
        for (int i = 0; i < PARTS; i++) resident[page] |= parts[i];
    }
    return 0;
}

static bool is_proc_file(int fd, const char *name) {
    char link[64], path[128] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, "/proc/", 6) == 0 && strstr(path, name);
}

ssize_t pread64(int fd, void *buffer, size_t size_bytes, off64_t offset) {
    if (!is_proc_file(fd, "/pagemap")) return syscall(SYS_pread64, fd, buffer, size_bytes, offset);
    uint64_t *entries = buffer;
    for (size_t page = 0; page < size_bytes / sizeof *entries; page++) {
        uint64_t parts[PARTS] = {0};
        if (syscall(SYS_pread64, fd, parts, sizeof parts, (offset + page * sizeof *entries) * PARTS) < 0)
            return -1;
        entries[page] = 0;
        for (int i = 0; i < PARTS; i++) entries[page] |= parts[i];
    }
    return (ssize_t)size_bytes;
}

/* With larger pages than the host's, qemu cuts a mapping short at the end of its file, which it finds with
 * this. The guest's own fstat arrives as fstatat. */
int fstat64(int fd, struct stat64 *status) {
    int result = fstatat64(fd, "", status, AT_EMPTY_PATH);
    if (result == 0 && PARTS > 1 && !is_proc_file(fd, "/maps")) status->st_size = INT64_MAX / 2;
    return result;
}

/* The rest of a file's last page reads as zeros. */
void *mmap64(void *hint, size_t size_bytes, int protection, int flags, int fd, off64_t offset) {
    char *start = (char *)syscall(SYS_mmap, hint, size_bytes, protection, flags, fd, offset);
    struct stat64 status;
    if (start == MAP_FAILED || flags & (MAP_ANONYMOUS | MAP_SHARED) ||
        fstatat64(fd, "", &status, AT_EMPTY_PATH) != 0)
        return start;
    off64_t from = (status.st_size + HOST_PAGE_BYTES - 1) / HOST_PAGE_BYTES * HOST_PAGE_BYTES - offset;
    off64_t to = (status.st_size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES - offset;
    if (from > 0 && from < to && (size_t)to <= size_bytes)
        syscall(SYS_mmap, start + from, to - from, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0L);
    return start;
}
