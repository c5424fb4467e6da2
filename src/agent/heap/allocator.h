/* The allocator underneath, and the hooks' common path. */
#pragma once

#include "agent/sites/blocks.h"
#include "agent/sites/sites.h"

struct allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void (*free)(void *);
    size_t smallest_request_bytes;
};
extern struct allocator allocator;

/* The program's break before anything was allocated. */
extern uintptr_t allocator_first_break;

void allocator_init(void);

/* Reports a gap if the program's malloc is not the agent's. */
void allocator_check_interposed(void);

/* Whether code belongs to an allocator that replaces glibc's. Safe anywhere. */
bool allocator_replacement_holds(uintptr_t address);

/* Until allocator_init is done, blocks come from a small pool. Returns 0 for any other block. */
size_t allocator_bootstrap_size(const void *block);
extern struct range allocator_bootstrap_span;

/* glibc's free lists point into the last 8 bytes of a live block, which would make a lost one only "possibly
 * lost". The minimum keeps blocks 32 bytes apart, for the shadow table. */
ALWAYS_INLINE size_t allocator_padded(size_t size_bytes) {
    size_t padded = size_bytes + 8;
    if (UNLIKELY(padded < 8)) return size_bytes;
    return padded < allocator.smallest_request_bytes ? allocator.smallest_request_bytes : padded;
}

/* These serve operator new and delete. An alignment of 0 is malloc's. */
void *heap_allocate(struct caller caller, struct call *call, size_t size_bytes, size_t alignment);
void heap_free(struct caller caller, void *block);

/* For an allocator's own calls. The first clears a block past `valid_bytes`, records it and leaves the agent.
 */
void *heap_finish(struct caller caller, struct call *call, void *block, size_t size_bytes,
                  size_t valid_bytes);
void heap_forget(void *block);

/* Until heap_finish, a scan that catches the thread takes the block for a root. */
void heap_hold_moving(const void *block);
