/* The pages that a forked process has copied from its parent, by writing to them. No allocation shows them.
 */
#pragma once

#include <stdint.h>

struct copied_pages {
    uint64_t next_ns;
    int64_t first_shared_bytes, first_resident_bytes; /* 0 before the first reading. */
    int64_t bytes;
};

/* Asking walks the process's page tables, so it is done seldom, and the last answer stands in between. */
int64_t copied_pages_bytes(struct copied_pages *pages, int pid);
