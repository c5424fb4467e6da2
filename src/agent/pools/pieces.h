/* The pieces that pools hand out, however a pool tells of them. Each call enters the agent itself. */
#pragma once

#include "agent/sites/sites.h"

/* A framework's tensor is always in its pool's tables, so only its growth tells. A piece of KIND_POOLED can
 * be lost as well. */
struct piece {
    enum kind kind;
    uintptr_t address;
    uint64_t size_bytes;
    int device;
    uintptr_t heap; /* That it can be released with, or 0. No context or handle may have this value. */
};

void pieces_add(struct caller caller, struct call *call, const struct piece *piece);
void pieces_resize(enum kind kind, uintptr_t address, uint64_t size_bytes);
/* Returns whether it was known. */
bool pieces_remove(enum kind kind, uintptr_t address);
void pieces_remove_heap(uintptr_t heap);

/* The GPU whose memory the address lies in, or -1. It looks at every resource. */
int pieces_device_at(uintptr_t address);
