/* The anonymous mappings that the program, its libraries and its allocator asked for. */
#pragma once

#include "agent/agent.h"
#include "agent/os/os.h"

struct mapping {
    struct range span;
    uint32_t site;      /* 0 if inherited, or the allocator's. */
    bool is_allocators; /* Heap, and so no root. */
    bool is_reserved;   /* Made without access rights, so not counted as memory. */
};

/* Sorted by address. Only with threads stopped. */
const struct mapping *mappings_all(size_t *count);

void mappings_reset_in_child(void);
