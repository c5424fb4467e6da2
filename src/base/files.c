#include "base/files.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

char *file_read(struct arena *arena, const char *path, size_t limit_bytes) {
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && status.st_size > 0 && (size_t)status.st_size < limit_bytes)
        limit_bytes = (size_t)status.st_size;
    char *text = arena_allocate(arena, limit_bytes + 1);
    text[fread(text, 1, limit_bytes, file)] = '\0';
    fclose(file);
    return text;
}

char *file_of_installation(struct arena *arena, const char *name) {
    char self[PATH_MAX] = "", full[PATH_MAX];
    char *slash = realpath("/proc/self/exe", self) ? strrchr(self, '/') : NULL;
    if (slash) *slash = '\0';
    const char *path = arena_format(arena, "%s/../lib/culeak/%s", self, name);
    if (realpath(path, full)) return arena_copy(arena, full);
    fail("the installation is incomplete: %s: %s", path, strerror(errno));
    return NULL;
}

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

int64_t unix_time_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

void sleep_ns(uint64_t duration_ns) {
    nanosleep(&(struct timespec){(time_t)(duration_ns / SECOND_NS), (long)(duration_ns % SECOND_NS)}, NULL);
}
