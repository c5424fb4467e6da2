/* The copy of mimalloc 2 in Python 3.13 and later, which free-threaded builds use. A segment is cut into
 * slices, and a table at its start describes each run of them, which is a pool or is unused. */
#include "agent/frames/interpreters.h"
#include "agent/scan/python_allocators.h"

enum { SLICE_BYTES = 64 << 10, SLICES = 512, SEGMENT_BYTES = SLICES * SLICE_BYTES };
enum { SIZE_AT = 32, POOL_COUNT_AT = 208, SLICE_COUNT_AT = 224, TABLE_AT = 264 };
enum { ROW_BYTES = 80, FREE_THREADED_ROW_BYTES = 96 };

/* The first objects of a pool lie up to so many places past its start. */
enum { LEADING_PLACES = 3 };

struct run {
    uint32_t slice_count, slice_offset;
    uint16_t flags, carved_count, reserved_count, more_flags;
    uintptr_t free_list;
    uint32_t live_count, place_bytes; /* The second is 0 in an unused run. */
    uintptr_t later_free_list;
    uintptr_t foreign_list; /* With flags in its two lowest bits. */
};

static const struct run *run_at(uintptr_t segment, size_t slice) {
    size_t row_bytes = python_is_free_threaded() ? FREE_THREADED_ROW_BYTES : ROW_BYTES;
    return (const struct run *)(segment + TABLE_AT + slice * row_bytes);
}

/* A freed segment keeps its table, also when a huge object has since taken its place. */
static bool lies_in_huge_object(uintptr_t start) {
    for (uintptr_t below = start - SEGMENT_BYTES; below && os_is_readable(below); below -= SEGMENT_BYTES) {
        size_t size_bytes = FIELD(size_t, below, SIZE_AT);
        if (size_bytes && FIELD(size_t, below, POOL_COUNT_AT) &&
            size_bytes == FIELD(size_t, below, SLICE_COUNT_AT) * SLICE_BYTES)
            return size_bytes > start - below;
    }
    return false;
}

static bool is_segment(uintptr_t start) {
    if (!os_is_readable(start) || FIELD(size_t, start, SIZE_AT) != SEGMENT_BYTES ||
        FIELD(size_t, start, SLICE_COUNT_AT) != SLICES || !os_is_readable((uintptr_t)run_at(start, SLICES)))
        return false;
    size_t slice = 0;
    while (slice < SLICES && run_at(start, slice)->slice_count && !run_at(start, slice)->slice_offset)
        slice += run_at(start, slice)->slice_count;
    return slice == SLICES && (FIELD(size_t, start, POOL_COUNT_AT) || !lies_in_huge_object(start));
}

static void visit_run(const struct run *run, struct range whole, pool_visitor *visit, void *state) {
    struct object_pool pool = {
        .carved = {whole.start, whole.start}, .end = whole.end, .readable_end = whole.end, .place_bytes = 1};
    if (run->place_bytes) {
        uintptr_t end = whole.start + (uintptr_t)(run->carved_count + LEADING_PLACES) * run->place_bytes;
        pool.carved.end = end < whole.end ? end : whole.end;
        pool.place_bytes = run->place_bytes;
        pool.free_count = run->carved_count - run->live_count;
        pool.free_lists[0] = run->free_list;
        pool.free_lists[1] = run->later_free_list;
        pool.foreign_list = run->foreign_list & ~(uintptr_t)3;
    }
    visit(state, &pool);
}

bool mimalloc_each_pool(struct range span, pool_visitor *visit, void *state) {
    bool has_segment = false;
    for (uintptr_t segment = span.start & -(uintptr_t)SEGMENT_BYTES; segment < span.end;
         segment += SEGMENT_BYTES) {
        if (!is_segment(segment)) continue;
        has_segment = true;
        for (size_t slice = run_at(segment, 0)->slice_count; slice < SLICES;) {
            const struct run *run = run_at(segment, slice);
            struct range whole = {segment + slice * SLICE_BYTES, 0};
            whole.end = segment + (slice += run->slice_count) * SLICE_BYTES;
            if (whole.start < span.end && whole.end > span.start) visit_run(run, whole, visit, state);
        }
    }
    return has_segment;
}
