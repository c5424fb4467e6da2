/* Picks the allocations that stand for the rest. Safe anywhere.
 *
 * The bytes that a thread allocates are cut into periods, and one byte of each is chosen at random. So every
 * byte has the same chance, in a thread that lives for a moment too, and no loop's rhythm can dodge it. */
#pragma once

#include "agent/agent.h"

/* One for each thread. It begins as zeros. */
struct countdown {
    uint32_t bytes_to_go; /* Before the chosen byte. */
    uint32_t rest_bytes;  /* From that byte to the end of its period. */
};

bool countdown_begin(struct countdown *countdown, size_t size_bytes);

/* Counts an allocation that is smaller than EXACT_OBJECT_BYTES, unless it has the chosen byte. Then nothing
 * changes until countdown_choose_next. */
ALWAYS_INLINE bool countdown_passes(struct countdown *countdown, size_t size_bytes) {
    if (UNLIKELY(size_bytes > countdown->bytes_to_go))
        return !countdown->rest_bytes && countdown_begin(countdown, size_bytes);
    countdown->bytes_to_go -= (uint32_t)size_bytes;
    return true;
}

/* Counts the allocation that did not pass. */
void countdown_choose_next(struct countdown *countdown, size_t size_bytes);
