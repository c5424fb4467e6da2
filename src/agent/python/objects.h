/* Python's small objects, which it carves from arenas of its own. One in about every 128 KiB that it
 * allocates is recorded, and stands for all of those bytes. */
#pragma once

#include <stddef.h>

/* Needs the GIL. */
void objects_start_sampling(void);

/* What Python's debug hooks, as of -X dev, put before a large object or its data. */
size_t objects_debug_header_bytes(void);
