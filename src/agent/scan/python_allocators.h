/* Finds the pools of Python's two allocators by their bookkeeping. What does not add up is no pool. */
#pragma once

#include "agent/os/os.h"

enum { PYMALLOC_LARGEST_BYTES = 512 };

/* Places of one size. Each list links free ones through their first words. */
struct object_pool {
    struct range carved;
    uintptr_t end;          /* What lies between the carved places and this is left from an earlier use. */
    uintptr_t readable_end; /* Of the lists. */
    uint32_t place_bytes;
    uint32_t free_count; /* On `free_lists` together. */
    uintptr_t free_lists[2];
    uintptr_t foreign_list; /* Freed by other threads, and not counted yet. */
};

typedef void pool_visitor(void *state, const struct object_pool *pool);

/* These go in order of address: through the pools that begin in the span, and those that overlap it. The
 * second returns whether any of the span is mimalloc's. */
void pymalloc_each_pool(struct range span, pool_visitor *visit, void *state);
bool mimalloc_each_pool(struct range span, pool_visitor *visit, void *state);

void pymalloc_visit_pool_around(uintptr_t address, pool_visitor *visit, void *state);
