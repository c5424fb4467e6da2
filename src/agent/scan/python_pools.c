#include "agent/scan/python_pools.h"

#include <string.h>

#include "agent/frames/interpreters.h"
#include "agent/scan/python_allocators.h"

enum { MOST_PLACES = 8192 };

static bool is_free[MOST_PLACES]; /* By place, for the pool at hand. */

/* Returns how many it has, or more than a pool can if the list is broken. */
static uint32_t follow_list(const struct object_pool *pool, uintptr_t at) {
    uint32_t count = 0;
    for (; at; at = *(const uintptr_t *)at, count++) {
        uint32_t offset = (uint32_t)(at - pool->carved.start);
        if (at >= pool->readable_end || !range_holds(pool->carved, at) || offset % pool->place_bytes ||
            is_free[offset / pool->place_bytes])
            return MOST_PLACES + 1;
        is_free[offset / pool->place_bytes] = true;
    }
    return count;
}

/* It fails on a pool that a stopped thread was changing, which is then read whole. */
static bool find_free_places(const struct object_pool *pool) {
    size_t count = (pool->carved.end - pool->carved.start + pool->place_bytes - 1) / pool->place_bytes;
    if (count > MOST_PLACES || pool->free_count > count) return false;
    memset(is_free, 0, count);
    return follow_list(pool, pool->free_lists[0]) + follow_list(pool, pool->free_lists[1]) ==
               pool->free_count &&
           follow_list(pool, pool->foreign_list) <= MOST_PLACES;
}

struct reading {
    words_visitor *visit;
    void *state;
    struct range rest;
};

static void skip(struct reading *reading, uintptr_t start, uintptr_t end) {
    if (start > reading->rest.end) start = reading->rest.end;
    if (reading->rest.start < start)
        reading->visit(reading->state, (const uintptr_t *)reading->rest.start, (const uintptr_t *)start);
    if (end > reading->rest.start) reading->rest.start = end;
}

/* ctypes gives an address as an int, which keeps it in two digits of 30 bits. */
struct address_int {
    const void *type;
    uintptr_t size; /* From Python 3.12 on, it lies above three bits of flags. */
    uint32_t digits[2];
};

/* Before the type come a count of references, and 16 more bytes each in a free-threaded build and under
 * -X dev. Any number may be an int, so only a block's very start counts. */
static void visit_int(const struct reading *reading, struct range place) {
    enum { DIGIT_BITS = 30, FLAG_BITS = 3, FIRST_TYPE_AT = 8, TYPE_STEP_BYTES = 16 };
    static uintptr_t address;
    for (uintptr_t at = place.start + FIRST_TYPE_AT;
         at + sizeof(struct address_int) <= place.end && at + sizeof(struct address_int) <= reading->rest.end;
         at += TYPE_STEP_BYTES) {
        const struct address_int *number = (const struct address_int *)at;
        if (number->type != python_int_type() || (number->size != 2 && number->size != 2 << FLAG_BITS))
            continue;
        address = (uintptr_t)number->digits[1] << DIGIT_BITS | number->digits[0];
        if (blocks_entry_at(address)) reading->visit(reading->state, &address, &address + 1);
    }
}

static void read_pool(void *state, const struct object_pool *pool) {
    enum { MOST_INT_BYTES = 80 };
    struct reading *reading = state;
    if (pool->end <= reading->rest.start || !find_free_places(pool)) return;
    bool may_have_ints = pool->place_bytes <= MOST_INT_BYTES;
    const bool *next = is_free;
    for (uintptr_t at = pool->carved.start;
         at < pool->carved.end && (may_have_ints || pool->free_count || pool->foreign_list);
         at += pool->place_bytes) {
        if (*next++)
            skip(reading, at, at + pool->place_bytes);
        else if (may_have_ints && at >= reading->rest.start)
            visit_int(reading, (struct range){at, at + pool->place_bytes});
    }
    skip(reading, pool->carved.end, pool->end);
}

void python_pools_visit_live(struct range span, words_visitor *visit, void *state) {
    struct reading reading = {visit, state, span};
    if (!python_uses_mimalloc() || !mimalloc_each_pool(span, read_pool, &reading))
        pymalloc_each_pool(span, read_pool, &reading);
    skip(&reading, span.end, span.end);
}

struct question {
    uintptr_t slot;
    bool is_in_built_in_object;
};

static void look_at_object(void *state, const struct object_pool *pool) {
    enum { TYPE_WORD = 1, TYPE_WORD_PAST_LONGER_HEADER = 3 };
    struct question *question = state;
    if (!range_holds(pool->carved, question->slot) || pool->place_bytes > PYMALLOC_LARGEST_BYTES ||
        pool->place_bytes <= TYPE_WORD_PAST_LONGER_HEADER * sizeof(uintptr_t))
        return;
    const uintptr_t *words =
        (const uintptr_t *)(question->slot - (question->slot - pool->carved.start) % pool->place_bytes);
    if ((uintptr_t)words + pool->place_bytes > pool->end) return;
    struct range interpreter = scripts_python()->span;
    question->is_in_built_in_object = range_holds(interpreter, words[TYPE_WORD]) ||
                                      range_holds(interpreter, words[TYPE_WORD_PAST_LONGER_HEADER]);
}

/* The objects of Python's start-up are older than the hook that clears new ones. A built-in object points at
 * most past another's headers, unless it has the start too. */
bool python_pools_word_is_stale(uintptr_t slot, uintptr_t offset) {
    enum { HEADERS_BYTES = 64 };
    if (offset <= HEADERS_BYTES || !scripts_python() || targets_may_be_block(slot)) return false;
    struct question question = {slot, false};
    if (!python_uses_mimalloc() ||
        !mimalloc_each_pool((struct range){slot, slot + 1}, look_at_object, &question))
        pymalloc_visit_pool_around(slot, look_at_object, &question);
    return question.is_in_built_in_object;
}
