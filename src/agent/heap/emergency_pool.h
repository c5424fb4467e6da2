/* Proves that a block is libstdc++'s emergency exception pool. Nothing names it in a stripped library, and
 * its size varies, so the proof is by structure: a load-time constructor called malloc directly, the block
 * starts with its own size and 0, and the module's data holds {block, block, size}. */
#pragma once

#include "agent/sites/blocks.h"

enum { EMERGENCY_POOL_MIN_BYTES = 1024 };

/* Notes a new block if a constructor made it. Needs agent_enter. */
void emergency_pool_consider(struct block block);

/* Examines the noted blocks, which must happen before their modules are unmapped. Takes no lock. */
void emergency_pool_prove(void);

void emergency_pool_reset_in_child(void);
