/* Python's small objects, which it carves from arenas of its own. One in about every 128 KiB that it
 * allocates is recorded, and stands for all of those bytes. */
#pragma once

/* Needs the GIL. */
void objects_start_sampling(void);
