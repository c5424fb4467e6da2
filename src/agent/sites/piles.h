/* Notices the sites that keep doubling, since only for those is it worth asking an interpreter what holds
 * them. Safe anywhere. */
#pragma once

#include "agent/agent.h"

/* Turns it on. `notify` must be safe anywhere too. */
void piles_watch(void (*notify)(void));

extern bool piles_are_watched;

/* To be called when a site's count or bytes have gained a binary digit. */
void piles_note_doubling(uint32_t site);

/* The oldest may have been dropped. */
const uint32_t *piles_all(size_t *count);

/* The latest host sites that have had a block of this size. */
enum { PILES_LARGE_BLOCK_BYTES = 1 << 20 };
const uint32_t *piles_with_large_blocks(size_t *count);

void piles_reset_in_child(void);
