/* Files and time. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

/* A file that appears whole or not at all: it is written beside its place and then renamed.
 * A device or a pipe is written to in the end instead. Failures are reported. */
struct replacement {
    char *path, *temporary;
    bool is_special;
};
bool replacement_begin(struct replacement *file, const char *path);
bool replacement_commit(struct replacement *file);
void replacement_abandon(struct replacement *file);

/* Reports why the path can't be written, if it can't. Leaves nothing behind. */
bool file_check_writable(const char *path);

/* Up to `limit_bytes` of a file, with a NUL after them; or NULL. */
char *file_read(struct arena *arena, const char *path, size_t limit_bytes);

/* A file that is installed with the command, or NULL after a report. */
char *file_of_installation(struct arena *arena, const char *name);

const char *temporary_folder(void);

#define SECOND_NS 1000000000ull
#define MILLISECOND_NS 1000000ull
uint64_t now_ns(void);
void sleep_ns(uint64_t duration_ns);
