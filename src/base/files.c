#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool cannot_write(const char *path) { return fail("cannot write %s: %s", path, strerror(errno)); }

bool replacement_begin(struct replacement *file, const char *path) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *file = (struct replacement){0};
    errno = EISDIR;
    if (exists && (S_ISDIR(status.st_mode) || access(path, W_OK) != 0)) return cannot_write(path);
    file->is_special =
        exists && (!S_ISREG(status.st_mode) || text_is_one_of(path, "/dev/std* /dev/fd/* /proc/*"));
    file->path = exists && !file->is_special ? realpath(path, NULL) : NULL;
    if (!file->path) file->path = checked(strdup(path));
    const char *slash = strrchr(file->path, '/');
    int length = file->is_special ? asprintf(&file->temporary, "%s/.culeak.XXXXXX", temporary_folder())
                                  : asprintf(&file->temporary, "%.*s.culeak.XXXXXX",
                                             slash ? (int)(slash + 1 - file->path) : 0, file->path);
    checked(length < 0 ? NULL : file->temporary);
    int fd = *path ? mkostemp(file->temporary, O_CLOEXEC) : -1;
    if (fd >= 0) return close(fd) == 0;
    if (!*path) errno = ENOENT;
    cannot_write(path);
    *file->temporary = '\0';
    replacement_abandon(file);
    return false;
}

void replacement_abandon(struct replacement *file) {
    if (file->temporary) unlink(file->temporary);
    free(file->temporary);
    free(file->path);
    *file = (struct replacement){0};
}

static bool copy_file(const char *from, const char *to) {
    FILE *source = fopen(from, "re"), *target = fopen(to, "ae");
    bool copied = source && target;
    char buffer[1 << 16];
    for (size_t length; copied && (length = fread(buffer, 1, sizeof buffer, source));)
        copied = fwrite(buffer, 1, length, target) == length;
    if (source) fclose(source);
    return target && fclose(target) == 0 && copied;
}

bool replacement_commit(struct replacement *file) {
    mode_t mask = umask(0);
    umask(mask);
    if (!file->is_special) chmod(file->temporary, 0666 & ~mask);
    bool done =
        file->is_special ? copy_file(file->temporary, file->path) : rename(file->temporary, file->path) == 0;
    if (!done) cannot_write(file->path);
    replacement_abandon(file);
    return done;
}

bool file_check_writable(const char *path) {
    struct replacement file;
    bool writable = replacement_begin(&file, path);
    replacement_abandon(&file);
    return writable;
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

void sleep_ns(uint64_t duration_ns) {
    nanosleep(&(struct timespec){(time_t)(duration_ns / SECOND_NS), (long)(duration_ns % SECOND_NS)}, NULL);
}
