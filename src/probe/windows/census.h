/* Counts what is open in all of the process's heaps. */
#pragma once

#include <stdbool.h>

#include "probe/windows/stacks.h"

struct total {
    int64_t bytes, blocks;
};

/* Adds each block to the total of its stack's number. Returns false if a heap could not be walked. */
bool census_take(struct total totals[MAX_STACKS]);
