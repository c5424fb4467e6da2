#include "agent/frames/scripts.h"
#include "agent/scan/faults.h"
#include "agent/scan/python_pools.h"

enum { MIN_PAGES_TO_ASK = 16 };

struct attempt {
    words_visitor *visit;
    void *state;
    struct range span;
};

static void read_words(void *state) {
    const struct attempt *attempt = state;
    if (scripts_python())
        python_pools_visit_live(attempt->span, attempt->visit, attempt->state);
    else
        attempt->visit(attempt->state, (const uintptr_t *)attempt->span.start,
                       (const uintptr_t *)attempt->span.end);
}

/* Reading a word twice does no harm, so after a fault the span is taken again page by page. */
static void read_readable(struct attempt attempt) {
    if (attempt.span.start >= attempt.span.end || faults_try(read_words, &attempt)) return;
    for (uintptr_t end = attempt.span.end; attempt.span.start < end; attempt.span.start = attempt.span.end) {
        uintptr_t page_end = (attempt.span.start | (os_page_bytes() - 1)) + 1;
        attempt.span.end = page_end < end ? page_end : end;
        if (os_is_readable(attempt.span.start)) faults_try(read_words, &attempt);
    }
}

/* Bits of an entry in pagemap. The second is set for shared memory too. */
static const uint64_t PRESENT = 1ull << 63, OF_FILE = 1ull << 61, EXCLUSIVE = 1ull << 56;

static bool is_shared_by_fork(uint64_t entry) { return (entry & (PRESENT | OF_FILE | EXCLUSIVE)) == PRESENT; }

bool pages_is_exclusive(const struct scan *scan, uintptr_t address) {
    uint64_t entry = 0;
    if (scan->pagemap > 0)
        OS_CALL(SYS_pread64, scan->pagemap - 1, &entry, sizeof entry,
                address / os_page_bytes() * sizeof entry);
    return entry & EXCLUSIVE;
}

/* One of Python's pools can only be read as a whole, so a page counts as the child's if a neighbour is. */
static size_t pages_per_group(void) {
    enum { POOL_BYTES = 16 << 10 };
    return scripts_python() && os_page_bytes() < POOL_BYTES ? POOL_BYTES / os_page_bytes() : 1;
}

static bool is_all_shared(const uint64_t *entries, size_t count, size_t index, size_t first_page,
                          size_t group) {
    size_t before = (first_page + index) % group;
    for (size_t i = index > before ? index - before : 0; i < index - before + group && i < count; i++)
        if (entries[i] & PRESENT && !is_shared_by_fork(entries[i])) return false;
    return is_shared_by_fork(entries[index]);
}

/* A page that is neither in memory nor in swap was never written, and reading it would commit it. */
void pages_find_written(const struct scan *scan, uintptr_t start, size_t pages, unsigned char *written) {
    static uint64_t entries[PAGES_PER_BATCH];
    size_t page_bytes = os_page_bytes(), first_page = start / page_bytes, group = pages_per_group();
    if (scan->pagemap > 0 &&
        OS_CALL(SYS_pread64, scan->pagemap - 1, entries, pages * 8, first_page * 8) == (long)pages * 8) {
        for (size_t i = 0; i < pages; i++)
            written[i] = entries[i] >> 62 != 0 &&
                         !(scan->skips_shared_pages && is_all_shared(entries, pages, i, first_page, group));
    } else if (OS_CALL(SYS_mincore, start, pages * page_bytes, written) != 0) {
        for (size_t i = 0; i < pages; i++) written[i] = 1;
    }
}

void pages_visit(const struct scan *scan, struct range span, words_visitor *visit, void *state) {
    static unsigned char written[PAGES_PER_BATCH];
    size_t page_bytes = os_page_bytes();
    span = (struct range){(span.start + 7) & ~(uintptr_t)7, span.end & ~(uintptr_t)7};
    struct attempt run = {visit, state, span};
    if (span.start + MIN_PAGES_TO_ASK * page_bytes < span.end) {
        for (uintptr_t page = span.start & -page_bytes; page < span.end;) {
            size_t pages = (span.end - page + page_bytes - 1) / page_bytes;
            if (pages > PAGES_PER_BATCH) pages = PAGES_PER_BATCH;
            pages_find_written(scan, page, pages, written);
            for (size_t i = 0; i < pages; i++, page += page_bytes) {
                if (written[i] & 1) continue;
                run.span.end = page;
                read_readable(run);
                run.span.start = page + page_bytes;
            }
        }
        run.span.end = span.end;
    }
    read_readable(run);
}
