/* Python's default allocator. A pool's head has been the same since Python 2. */
#include "agent/scan/python_allocators.h"

struct head {
    uint32_t live_count, padding;
    uintptr_t first_free, next_pool, previous_pool;
    uint32_t arena, size_class;
    uint32_t carved_bytes, last_offset; /* Both from the pool's start. */
};

enum { GRAIN_BYTES = 16, SIZE_CLASSES = 32, LEAST_POOL_BYTES = 4 << 10, MOST_POOL_BYTES = 64 << 10 };

static uintptr_t place_bytes_of(const struct head *head) { return (head->size_class + 1ul) * GRAIN_BYTES; }
static uintptr_t bytes_of(const struct head *head) { return head->last_offset + place_bytes_of(head); }

static bool is_sound(const struct head *head) {
    uintptr_t bytes = bytes_of(head);
    return head->size_class < SIZE_CLASSES && bytes >= LEAST_POOL_BYTES && bytes <= MOST_POOL_BYTES &&
           !(bytes & (bytes - 1)) && (uintptr_t)head % bytes == 0 && head->carved_bytes > sizeof *head &&
           head->carved_bytes <= bytes && (head->carved_bytes - sizeof *head) % place_bytes_of(head) == 0;
}

static void visit_pool(const struct head *head, uintptr_t readable_end, pool_visitor *visit, void *state) {
    uint32_t place_bytes = (uint32_t)place_bytes_of(head),
             count = (head->carved_bytes - (uint32_t)sizeof *head) / place_bytes;
    visit(state,
          &(struct object_pool){.carved = {(uintptr_t)(head + 1), (uintptr_t)head + head->carved_bytes},
                                .end = (uintptr_t)head + bytes_of(head),
                                .readable_end = readable_end,
                                .place_bytes = place_bytes,
                                .free_count = count - head->live_count,
                                .free_lists = {head->first_free}});
}

void pymalloc_each_pool(struct range span, pool_visitor *visit, void *state) {
    for (uintptr_t at = (span.start + LEAST_POOL_BYTES - 1) & -(uintptr_t)LEAST_POOL_BYTES;
         at + sizeof(struct head) <= span.end; at += LEAST_POOL_BYTES)
        if (is_sound((const struct head *)at)) visit_pool((const struct head *)at, span.end, visit, state);
}

void pymalloc_visit_pool_around(uintptr_t address, pool_visitor *visit, void *state) {
    for (uintptr_t bytes = LEAST_POOL_BYTES; bytes <= MOST_POOL_BYTES; bytes *= 4) {
        const struct head *head = (const struct head *)(address & -bytes);
        if (!os_is_readable((uintptr_t)head)) return;
        if (is_sound(head) && bytes_of(head) == bytes) return visit_pool(head, address, visit, state);
    }
}
