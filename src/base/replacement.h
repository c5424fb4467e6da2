/* A file that appears whole or not at all. It is written with no name, where the file system allows, or else
 * under a hidden one beside its place, and then renamed. A device or a pipe is written to in the end instead.
 * Failures are reported. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct replacement {
    int fd;
    char *path, *temporary; /* The latter is set only while the file has that name. */
    bool is_special;
    bool is_private; /* The caller may set it: only the user may read the file. */
    sigset_t old_mask;
    struct sigaction on_size_limit;
};

/* After it succeeds, one of the other two must follow. */
bool replacement_begin(struct replacement *file, const char *path);
bool replacement_commit(struct replacement *file);
void replacement_abandon(struct replacement *file);

/* Reports why the path can't be written, if it can't. Leaves nothing behind. */
bool file_check_writable(const char *path);
