/* Files and time. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

/* Up to `limit_bytes` of a file, with a NUL after them; or NULL. */
char *file_read(struct arena *arena, const char *path, size_t limit_bytes);

/* A file that is installed with the command, or NULL after a report. */
char *file_of_installation(struct arena *arena, const char *name);

const char *temporary_folder(void);

#define SECOND_NS 1000000000ull
#define MILLISECOND_NS 1000000ull
uint64_t now_ns(void);
int64_t unix_time_us(void);
void sleep_ns(uint64_t duration_ns);
