/* Numbers as people read them. */
#pragma once

#include "base/arena.h"

const char *units_count(struct arena *arena, int64_t count); /* 72,704 */
const char *units_bytes(struct arena *arena, double bytes);  /* 72,704 B or 3.7 MiB */
const char *units_duration(struct arena *arena, double seconds);

/* "1 leak", "2 leaks". */
const char *units_of(struct arena *arena, int64_t count, const char *noun);
