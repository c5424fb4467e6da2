/* Python carves its small objects from pools, and does not clear those that die. What they pointed to is
 * freed too, and malloc soon gives its address to another block. So read as they are, the pools would hide
 * most of the first blocks that a script loses.
 *
 * A pool is known by its head, which has been the same since Python 2. Whatever does not add up is read
 * whole, as is a pool that a stopped thread was changing. */
#include <string.h>

#include "agent/frames/interpreters.h"
#include "agent/scan/state.h"

struct pool {
    uint32_t live_count, padding;
    uintptr_t first_free, next_pool, previous_pool;
    uint32_t arena, size_class;
    uint32_t carved_bytes, last_offset; /* Both from the pool's start. */
};

enum { GRAIN_BYTES = 16, SIZE_CLASSES = 32, LEAST_POOL_BYTES = 4 << 10, MOST_POOL_BYTES = 64 << 10 };

static bool is_free[MOST_POOL_BYTES / GRAIN_BYTES]; /* By place, for the pool at hand. */

static uintptr_t place_bytes_of(const struct pool *pool) { return (pool->size_class + 1ul) * GRAIN_BYTES; }
static uintptr_t bytes_of(const struct pool *pool) { return pool->last_offset + place_bytes_of(pool); }

static bool has_sound_head(const struct pool *pool) {
    uintptr_t bytes = bytes_of(pool);
    return pool->size_class < SIZE_CLASSES && bytes >= LEAST_POOL_BYTES && bytes <= MOST_POOL_BYTES &&
           !(bytes & (bytes - 1)) && (uintptr_t)pool % bytes == 0 && pool->carved_bytes > sizeof *pool &&
           pool->carved_bytes <= bytes && (pool->carved_bytes - sizeof *pool) % place_bytes_of(pool) == 0;
}

/* Returns whether the free places and the live ones make up all that was carved. Reads nothing past `end`. */
static bool find_free_places(const struct pool *pool, uintptr_t end) {
    uint32_t place_bytes = (uint32_t)place_bytes_of(pool), free_count = 0,
             count = (pool->carved_bytes - (uint32_t)sizeof *pool) / place_bytes;
    memset(is_free, 0, count);
    for (uintptr_t at = pool->first_free; at; at = *(const uintptr_t *)at, free_count++) {
        uintptr_t offset = at - (uintptr_t)(pool + 1);
        if (at >= end || offset >= pool->carved_bytes - sizeof *pool || (uint32_t)offset % place_bytes ||
            is_free[(uint32_t)offset / place_bytes])
            return false;
        is_free[(uint32_t)offset / place_bytes] = true;
    }
    return pool->live_count == count - free_count;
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
    reading->rest.start = end;
}

/* What lies past the carved places is left from when the pool served another size. */
static void skip_dead(struct reading *reading, const struct pool *pool) {
    uintptr_t place_bytes = place_bytes_of(pool), carved_end = (uintptr_t)pool + pool->carved_bytes;
    const bool *next = is_free;
    for (uintptr_t at = (uintptr_t)(pool + 1); pool->first_free && at < carved_end; at += place_bytes)
        if (*next++) skip(reading, at, at + place_bytes);
    skip(reading, carved_end, (uintptr_t)pool + bytes_of(pool));
}

/* ctypes gives an address as an int, which keeps it in two digits of 30 bits. */
struct address_int {
    uintptr_t references;
    const void *type;
    uintptr_t size; /* From Python 3.12 on, it lies above three bits of flags. */
    uint32_t digits[2];
};

/* Any number may be an int, so only a block's very start counts. */
static void visit_ints(const struct reading *reading, const struct pool *pool) {
    enum { DIGIT_BITS = 30, FLAG_BITS = 3 };
    static uintptr_t address;
    const struct address_int *ints = (const struct address_int *)(pool + 1);
    const void *int_type = python_int_type();
    for (size_t i = 0; i < (pool->carved_bytes - sizeof *pool) / sizeof *ints &&
                       (uintptr_t)&ints[i + 1] <= reading->rest.end;
         i++) {
        if (is_free[i] || ints[i].type != int_type || (ints[i].size != 2 && ints[i].size != 2 << FLAG_BITS))
            continue;
        address = (uintptr_t)ints[i].digits[1] << DIGIT_BITS | ints[i].digits[0];
        if (blocks_entry_at(address)) reading->visit(reading->state, &address, &address + 1);
    }
}

void python_pools_visit_live(struct range span, words_visitor *visit, void *state) {
    struct reading reading = {visit, state, span};
    for (uintptr_t at = (span.start + LEAST_POOL_BYTES - 1) & -(uintptr_t)LEAST_POOL_BYTES;
         at + sizeof(struct pool) <= span.end; at += LEAST_POOL_BYTES) {
        if (at < reading.rest.start) continue;
        const struct pool *pool = (const struct pool *)at;
        if (!has_sound_head(pool) || !find_free_places(pool, span.end)) continue;
        if (place_bytes_of(pool) == sizeof(struct address_int)) visit_ints(&reading, pool);
        skip_dead(&reading, pool);
    }
    skip(&reading, span.end, span.end);
}

static const struct pool *pool_around(uintptr_t address) {
    for (uintptr_t bytes = LEAST_POOL_BYTES; bytes <= MOST_POOL_BYTES; bytes *= 4) {
        const struct pool *pool = (const struct pool *)(address & -bytes);
        if (!os_is_readable((uintptr_t)pool)) return NULL;
        if (has_sound_head(pool) && bytes_of(pool) == bytes) return pool;
    }
    return NULL;
}

/* The objects of Python's start-up are older than the hook that clears new ones. A built-in object points at
 * most past another's headers, unless it has the start too. */
bool python_pools_word_is_stale(uintptr_t slot, uintptr_t offset) {
    enum { HEADERS_BYTES = 64, TYPE_WORD = 1, TYPE_WORD_PAST_COLLECTORS_HEADER = 3 };
    const struct module *interpreter = offset > HEADERS_BYTES ? scripts_python() : NULL;
    const struct pool *pool = interpreter && !targets_may_be_block(slot) ? pool_around(slot) : NULL;
    if (!pool || slot < (uintptr_t)(pool + 1) || place_bytes_of(pool) == GRAIN_BYTES) return false;
    const uintptr_t *words =
        (const uintptr_t *)(slot - (slot - (uintptr_t)(pool + 1)) % place_bytes_of(pool));
    return slot < (uintptr_t)pool + pool->carved_bytes &&
           (range_holds(interpreter->span, words[TYPE_WORD]) ||
            range_holds(interpreter->span, words[TYPE_WORD_PAST_COLLECTORS_HEADER]));
}
