/* Zeroes new blocks, since pointers left from a block's last life would hide leaks. Safe anywhere. */
#pragma once

#include <string.h>

#include "agent/agent.h"

/* A smaller block shares each of its pages with something else. */
enum { CLEAR_PAGES_FROM_BYTES = 4 << 10 };

/* Leaves pages that were never touched uncommitted. */
void clear_pages(char *start, size_t size_bytes);

ALWAYS_INLINE void clear_block(char *start, size_t size_bytes) {
    if (LIKELY(size_bytes < CLEAR_PAGES_FROM_BYTES))
        memset(start, 0, size_bytes);
    else
        clear_pages(start, size_bytes);
}
