/* Python's small objects, which it carves from arenas of its own. One in about every 128 KiB that it
 * allocates is recorded, and stands for all of those bytes. */
#pragma once

/* Needs the GIL. */
void objects_start_sampling(void);

/* For culeak/_agent.py, which may call it only if Python has an allocator of its own. */
void *objects_clear_dead(void *self, void *arguments);
