/* Hints for tables that will be used from end to end. A kernel that lacks them merely says no. */
#pragma once

#include <sys/mman.h>

#include "agent/os/os.h"

/* Huge pages spare most of the faults and TLB misses. */
static inline void dense_use_huge_pages(void *start, size_t size_bytes) {
    uintptr_t first = (uintptr_t)start & -os_page_bytes();
    os_advise((void *)first, (uintptr_t)start + size_bytes - first, MADV_HUGEPAGE);
}

/* One call instead of a fault per page, or two where a page is read before it is written. */
static inline void dense_fill_now(void *start, size_t size_bytes) {
    enum { POPULATE_WRITE = 23 }; /* Older headers lack its name. */
    uintptr_t first = (uintptr_t)start & -os_page_bytes();
    os_advise((void *)first, (uintptr_t)start + size_bytes - first, POPULATE_WRITE);
}
