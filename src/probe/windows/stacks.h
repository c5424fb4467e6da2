/* Notes the stack that made each heap block, by replacing the allocator in modules' import tables. It only
 * labels blocks: census.c finds which are open, so a call that is missed costs a stack and never a byte.
 * Nothing here uses a heap. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "catalog/probes.h"

enum { MAX_STACKS = 1 << 15 };

struct stack {
    const char *call; /* The driver's function that the probe was in, or NULL on another thread. */
    void *frames[WINDOWS_PROBE_FRAMES];
    size_t frame_count;
};

/* Hooks the modules that are loaded now. The driver loads more as it goes, so call it again and again. */
void stacks_hook_modules(void);

/* Names the call that this thread is about to make. */
void stacks_set_call(const char *call);

/* The number of the stack that made a block, or 0 if that was not seen. */
uint32_t stacks_find(const void *block, size_t size_bytes);

const struct stack *stacks_get(uint32_t number);
