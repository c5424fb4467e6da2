/* Hints for tables that will be used from end to end. A kernel that lacks them merely says no. */
#pragma once

#include <sys/mman.h>

#include "agent/os/os.h"

/* Huge pages spare most of the faults and TLB misses. */
static inline void dense_use_huge_pages(void *start, size_t size_bytes) {
    uintptr_t first = (uintptr_t)start & -os_page_bytes();
    os_advise((void *)first, (uintptr_t)start + size_bytes - first, MADV_HUGEPAGE);
}

/* For good, since the start of the mapping is not kept. NULL if there is no room. */
static inline void *dense_map_huge_pages(size_t size_bytes) {
    const uintptr_t huge_bytes = 2 << 20;
    size_bytes = ((size_bytes + huge_bytes - 1) & -huge_bytes) + huge_bytes;
    void *start = os_map_file(-1, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    if (start) dense_use_huge_pages(start, size_bytes);
    return (void *)(((uintptr_t)start + huge_bytes - 1) & -huge_bytes);
}

/* One call instead of a fault per page, or two where a page is read before it is written. */
static inline void dense_fill_now(void *start, size_t size_bytes) {
    enum { POPULATE_WRITE = 23 }; /* Older headers lack its name. */
    uintptr_t first = (uintptr_t)start & -os_page_bytes();
    os_advise((void *)first, (uintptr_t)start + size_bytes - first, POPULATE_WRITE);
}
