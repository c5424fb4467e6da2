#include "base/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

static bool cannot_write(const char *path) {
    fail("cannot write %s: %s", path, strerror(errno));
    return false;
}

static const char *folder_of(struct arena *arena, const struct replacement *file) {
    const char *slash = strrchr(file->path, '/');
    return file->is_special ? temporary_folder()
           : slash          ? arena_copy_part(arena, file->path, (size_t)(slash + 1 - file->path))
                            : ".";
}

/* A signal would leave the name behind, so it waits until the name is gone. */
static const char *choose_name(struct replacement *file) {
    static const int held[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXCPU};
    SCRATCH_ARENA(arena);
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < COUNT_OF(held); i++) sigaddset(&mask, held[i]);
    pthread_sigmask(SIG_BLOCK, &mask, &file->old_mask);
    uint64_t unique = hash_number(hash_number(now_ns(), (uint64_t)getpid()), (uintptr_t)&mask);
    return file->temporary = checked(
               strdup(arena_format(&arena, "%s/.culeak.%016" PRIx64, folder_of(&arena, file), unique)));
}

static void forget_name(struct replacement *file, bool must_unlink) {
    if (!file->temporary) return;
    int error = errno;
    if (must_unlink) unlink(file->temporary);
    free(file->temporary);
    file->temporary = NULL;
    pthread_sigmask(SIG_SETMASK, &file->old_mask, NULL);
    errno = error;
}

static int create_named(struct replacement *file) {
    int fd = open(choose_name(file), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || file->is_special) forget_name(file, fd >= 0);
    return fd;
}

bool replacement_begin(struct replacement *file, const char *path) {
    SCRATCH_ARENA(arena);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (!*path || errno != ENOENT)) return cannot_write(path);
    errno = EISDIR;
    if (exists && (S_ISDIR(status.st_mode) || access(path, W_OK) != 0)) return cannot_write(path);
    *file =
        (struct replacement){.is_special = exists && (!S_ISREG(status.st_mode) ||
                                                      text_is_one_of(path, "/dev/std* /dev/fd/* /proc/*"))};
    file->path = exists && !file->is_special ? realpath(path, NULL) : NULL;
    if (!file->path) file->path = checked(strdup(path));
    /* A limit on the size of files must give an error, and not end the command. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &file->on_size_limit);
    file->fd = open(folder_of(&arena, file), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    if (file->fd >= 0 || (file->fd = create_named(file)) >= 0) return true;
    cannot_write(path);
    replacement_abandon(file);
    return false;
}

void replacement_abandon(struct replacement *file) {
    if (file->fd >= 0) close(file->fd);
    sigaction(SIGXFSZ, &file->on_size_limit, NULL);
    forget_name(file, true);
    free(file->path);
    *file = (struct replacement){.fd = -1};
}

static bool copy_bytes(int from, int to) {
    char buffer[1 << 16];
    ssize_t length;
    for (off_t offset = 0; (length = pread(from, buffer, sizeof buffer, offset)) > 0; offset += length)
        if ((length = write(to, buffer, (size_t)length)) <= 0) return false;
    return length == 0;
}

/* Moves the contents to another descriptor, which may be -1 after a failure. */
static bool move_to(struct replacement *file, int fd) {
    if (fd < 0) return false;
    bool copied = copy_bytes(file->fd, fd);
    int error = errno;
    close(file->fd);
    file->fd = fd;
    errno = error;
    return copied;
}

static bool give_name(struct replacement *file) {
    char self[64];
    snprintf(self, sizeof self, "/proc/self/fd/%d", file->fd);
    if (linkat(AT_FDCWD, self, AT_FDCWD, choose_name(file), AT_SYMLINK_FOLLOW) == 0) return true;
    forget_name(file, false);
    return move_to(file, create_named(file));
}

/* A report that the user made private stays so. */
static mode_t mode_for(const char *path) {
    struct stat status;
    mode_t mask = umask(0);
    umask(mask);
    return stat(path, &status) == 0 ? status.st_mode & 0777 : 0666 & ~mask;
}

/* NFS reports a full disk only here. */
static bool close_written(struct replacement *file) {
    int fd = file->fd;
    file->fd = -1;
    return close(fd) == 0;
}

bool replacement_commit(struct replacement *file) {
    bool done;
    if (file->is_special) {
        done = move_to(file, open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC)) && close_written(file);
    } else if ((done = file->temporary || give_name(file))) {
        fchmod(file->fd, file->is_private ? 0600 : mode_for(file->path));
        done = close_written(file) && rename(file->temporary, file->path) == 0;
    }
    if (!done) cannot_write(file->path);
    forget_name(file, !done);
    replacement_abandon(file);
    return done;
}

bool file_check_writable(const char *path) {
    struct replacement file;
    if (!replacement_begin(&file, path)) return false;
    replacement_abandon(&file);
    return true;
}
