/* --sample: of the small blocks, only one in each SAMPLE_PERIOD_BYTES is recorded, and it counts for all of
 * them. The others get no stack, no padding and no entry in the shadow table.
 *
 * Any of those may hold the only pointer to something, so the scan follows none and calls nothing lost. */
#pragma once

#include "agent/sites/blocks.h"
#include "agent/sites/countdown.h"
#include "agent/sites/sites.h"

/* Smaller blocks are sampled. It is 0 without --sample. */
extern size_t sampling_below_bytes;

extern THREAD_LOCAL struct countdown sampling_countdown;

/* How many recorded blocks have each hash. It stays in the cache, as the shadow table would not. */
enum { SAMPLING_FILTER_SLOTS = 1 << 16 };
extern uint8_t sampling_filter[SAMPLING_FILTER_SLOTS];

/* As each ledger is opened. */
void sampling_start(void);

ALWAYS_INLINE bool sampling_is_on(void) { return sampling_below_bytes; }

/* Whether a new block is to go unrecorded. Once it has said no, it does so until sampling_note_new. */
ALWAYS_INLINE bool sampling_skips(size_t size_bytes) {
    return size_bytes < sampling_below_bytes && countdown_passes(&sampling_countdown, size_bytes);
}

/* Neighbours share a slot, so that freeing a run of blocks reads few cache lines. */
ALWAYS_INLINE uint8_t *sampling_slot(uintptr_t address) {
    return &sampling_filter[(address >> 6 ^ address >> 22) % SAMPLING_FILTER_SLOTS];
}

/* Whether the block is surely not in the shadow table. */
ALWAYS_INLINE bool sampling_skipped(const void *block) {
    return sampling_is_on() && !__atomic_load_n(sampling_slot((uintptr_t)block), __ATOMIC_RELAXED);
}

/* How many blocks of its size a recorded one counts for. */
ALWAYS_INLINE int64_t sampling_weight(size_t size_bytes) {
    return size_bytes && size_bytes < sampling_below_bytes
               ? (int64_t)((SAMPLE_PERIOD_BYTES + size_bytes / 2) / size_bytes)
               : 1;
}

/* For a block that was not skipped, whether or not it can be recorded. */
void sampling_note_new(size_t size_bytes);

/* For a block that has entered the shadow table, or left it. Safe anywhere. */
void sampling_count(struct block block, bool is_allocation);

/* The same with or without --sample. Needs agent_enter. */
ALWAYS_INLINE void heap_count(struct block block, bool is_allocation) {
    if (UNLIKELY(sampling_is_on()))
        sampling_count(block, is_allocation);
    else if (is_allocation || LIKELY(block.site))
        sites_count_block(block.site, block.size_bytes, is_allocation);
}

/* After one block has been moved to another site: moves the others that it counts for. */
void sampling_move_rest(uint32_t from_site, uint32_t to_site, size_t size_bytes);
