#include "agent/scan/sparse.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum { HUGE_BYTES = 256 << 20 };

/* PAGEMAP_SCAN of Linux 6.7, declared here so that older headers will do. */
struct page_search {
    uint64_t size, flags, start, end, walk_end, runs, run_capacity, max_pages;
    uint64_t inverted, all_of, any_of, reported;
};
struct page_run {
    uint64_t start, end, categories;
};
enum { PAGE_PRESENT = 1 << 3, PAGE_SWAPPED = 1 << 4 };
#define SEARCH_PAGES _IOWR('f', 16, struct page_search)

/* Both of these return how far they got. */
static uintptr_t add_by_search(struct scan *scan, struct root_area area, struct range span) {
    static struct page_run runs[256];
    while (scan->pagemap > 0 && span.start < span.end) {
        struct page_search search = {.size = sizeof search,
                                     .start = span.start,
                                     .end = span.end,
                                     .runs = (uintptr_t)runs,
                                     .run_capacity = COUNT_OF(runs),
                                     .any_of = PAGE_PRESENT | PAGE_SWAPPED,
                                     .reported = PAGE_PRESENT};
        long count = OS_CALL(SYS_ioctl, scan->pagemap - 1, SEARCH_PAGES, &search);
        if (count < 0 || search.walk_end <= span.start) break;
        for (long i = 0; i < count; i++) roots_add(scan, &scan->roots, area, runs[i].start, runs[i].end);
        span.start = search.walk_end;
    }
    return span.start;
}

/* mincore takes a page in swap for one that was never written. */
static bool may_have_swapped(void) {
    static char status[16384];
    const char *line = os_read_file("/proc/thread-self/status", status, sizeof status) > 0
                           ? strstr(status, "VmSwap:")
                           : NULL;
    return !line || strtoul(line + strlen("VmSwap:"), NULL, 10) != 0;
}

static uintptr_t add_by_residence(struct scan *scan, struct root_area area, struct range span) {
    static unsigned char resident[4096];
    static const unsigned char none[sizeof resident];
    struct vector *list = area.is_deferred ? &scan->mapping_roots : &scan->roots;
    size_t step_bytes = sizeof resident * os_page_bytes(), count_before = list->count;
    uintptr_t at = span.start;
    if (span.end - at < step_bytes || may_have_swapped()) return at;
    for (; span.end - at >= step_bytes && OS_CALL(SYS_mincore, at, step_bytes, resident) == 0;
         at += step_bytes)
        if (memcmp(resident, none, sizeof none) != 0)
            roots_add(scan, &scan->roots, area, at, at + step_bytes);
    if (!may_have_swapped()) return at;
    list->count = count_before;
    return span.start;
}

void sparse_add_root(struct scan *scan, struct root_area area, struct range span) {
    if (span.end - span.start >= HUGE_BYTES) {
        struct range pages = {(span.start + os_page_bytes() - 1) & -os_page_bytes(),
                              span.end & -os_page_bytes()};
        roots_add(scan, &scan->roots, area, span.start, pages.start);
        pages.start = add_by_search(scan, area, pages);
        span.start = add_by_residence(scan, area, pages);
    }
    roots_add(scan, &scan->roots, area, span.start, span.end);
}
