/* Preloaded into the culeak command, to upset the way that it puts a file in place.
 *
 * FAULT_SIGNAL is raised once a whole file has been written. FAULT_AT says where: `link`, before it has any
 * name, or `rename`. FAULT_REFUSE makes `tmpfile` or `link` unsupported, as on NFS, or makes `rename` fail.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_set(const char *variable, const char *value) {
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

static bool is_refused(const char *step, int error) {
    const char *signal = getenv("FAULT_SIGNAL");
    if (signal && is_set("FAULT_AT", step)) raise(atoi(signal));
    errno = error;
    return is_set("FAULT_REFUSE", step);
}

int open(const char *path, int flags, ...) {
    bool is_nameless = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT || is_nameless ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return is_nameless && is_refused("tmpfile", EOPNOTSUPP) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

int linkat(int from_fd, const char *from, int to_fd, const char *to, int flags) {
    return is_refused("link", EPERM) ? -1 : (int)syscall(SYS_linkat, from_fd, from, to_fd, to, flags);
}

int rename(const char *from, const char *to) {
    return is_refused("rename", EDQUOT) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
