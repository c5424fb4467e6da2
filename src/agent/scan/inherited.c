/* A forked child's quick scan.
 *
 * A page that the child still shares has not been written since the fork, so no word in it leads to a block
 * that the child has made. A worker shares nearly all of a large heap, and reading that would be most of its
 * scan. The quick scan leaves such pages out.
 *
 * Some things do lie where an older word may point: a block that realloc has grown in place, a mapping over a
 * reservation, a piece of an inherited pool. If any such looks lost, the whole scan follows. */
#include <stdlib.h>

#include "agent/scan/state.h"

enum {
    SPAN_BYTES = BLOCK_PAGE_ENTRIES << BLOCK_GRANULE_BITS,
    WINDOW_SPANS = BLOCK_WINDOW_ENTRIES / BLOCK_PAGE_ENTRIES
};

/* Written once after the fork. If it is shared, then so may be any page that the child has written. */
static char *witness;

/* The parent's stays mapped, so that the parent sees it shared. */
void inherited_reset_in_child(void) {
    if ((witness = os_map(1))) *(volatile char *)witness = 1;
}

/* The kernel can share written pages that are equal, if the program asks for it. */
static bool may_have_merged_pages(void) {
    char text[32];
    return (os_read_file("/proc/self/ksm_merging_pages", text, sizeof text) > 0 ||
            os_read_file("/sys/kernel/mm/ksm/pages_shared", text, sizeof text) > 0) &&
           strtoul(text, NULL, 10) != 0;
}

/* A child of its own may be ending just now, and have let go of the witness but not of the rest. */
bool inherited_can_be_skipped(const struct scan *scan) {
    return witness && !LOAD(ledger->spawns) && pages_is_exclusive(scan, (uintptr_t)witness) &&
           !may_have_merged_pages();
}

bool inherited_may_hold_losses(void) {
    for (uint32_t id = 1, last = ledger_last(LEDGER_RESULTS); id <= last; id++) {
        const struct ledger_result *result = ledger_row(LEDGER_RESULTS, id);
        const struct ledger_site *site = result->site ? ledger_site(result->site) : NULL;
        if (site && result->reach <= REACH_INDIRECT &&
            (site->kind != KIND_HOST || text_is_one_of(ledger_at(site->call), "realloc* rallocx xallocx")))
            return true;
    }
    return false;
}

void inherited_find_touched(const struct scan *scan, const struct block_window *window, uintptr_t start,
                            bool *is_touched) {
    static unsigned char written[PAGES_PER_BATCH];
    size_t page_bytes = os_page_bytes(), first = 0, end = WINDOW_SPANS;
    for (size_t span = 0; span < WINDOW_SPANS; span++) is_touched[span] = blocks_has_own(window, span);
    while (first < end && !window->used_pages[first]) first++;
    while (first < end && !window->used_pages[end - 1]) end--;
    if (first == end) return;
    /* The span after the last that a block starts in may have the end of it. */
    if (end < WINDOW_SPANS) end++;
    uintptr_t page = (start + first * SPAN_BYTES) & -page_bytes, limit = start + end * SPAN_BYTES;
    while (page < limit) {
        size_t pages = (limit - page + page_bytes - 1) / page_bytes;
        if (pages > PAGES_PER_BATCH) pages = PAGES_PER_BATCH;
        pages_find_written(scan, page, pages, written);
        for (size_t i = 0; i < pages; i++, page += page_bytes)
            for (uintptr_t at = page; written[i] & 1 && at < page + page_bytes; at += SPAN_BYTES)
                is_touched[(at - start) / SPAN_BYTES] = true;
    }
}

bool inherited_find_overhang(const struct block_window *window, uintptr_t start, size_t span,
                             const bool *is_touched, struct block *block) {
    for (size_t i = (span + 1) * BLOCK_PAGE_ENTRIES; i-- > span * BLOCK_PAGE_ENTRIES;) {
        if (!blocks_is_start(window->entries[i])) continue;
        *block = blocks_decode(&window->entries[i], start + (i << BLOCK_GRANULE_BITS));
        size_t last_span = (block->address + block->size_bytes - 1 - start) / SPAN_BYTES;
        return block->size_bytes && last_span > span &&
               (last_span > span + 1 || last_span == WINDOW_SPANS || is_touched[last_span]);
    }
    return false;
}
