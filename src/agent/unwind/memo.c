#include "agent/unwind/memo.h"

#include <string.h>
#include <sys/mman.h>

#include "agent/os/dense.h"

enum { SIGHTINGS_NEEDED = 2, REFUSALS_BEFORE_FLUSH = 1 << 15 };
enum { FIRST_CAPACITY = 64, MAX_CAPACITY = 1 << 14, GROWTH = 4 };
enum { BUSY_CAPACITY = 1 << 12, MOST_BUSY_THREADS = 8 };

/* Per stack of capacity, at the least. A stack adds at most two slots, so no table is ever more than half
 * full. */
enum { LINES = 2, SEGMENTS = 1, SLOTS = 4, CONTENT_SLOTS = 2 };

static void flush(struct memo *memo) {
    if (memo->line_count > LINES || memo->segment_count > 1) {
        memset(memo->slots, 0, sizeof *memo->slots * SLOTS * memo->capacity);
        memset(memo->segments_by_content, 0, sizeof(uint16_t) * CONTENT_SLOTS * memo->capacity);
    }
    memo->line_count = LINES;
    memo->segment_count = 1;
    memo->refusals = 0;
    memo->last = memset(memo->stacks, 0, sizeof *memo->last);
}

static const size_t row_bytes = (size_t)LINES * MEMO_LINE_BYTES + SEGMENTS * sizeof(struct memo_segment) +
                                SLOTS * sizeof(struct memo_slot) + CONTENT_SLOTS * sizeof(uint16_t);

size_t memo_most_bytes(void) { return MAX_CAPACITY * row_bytes; }

/* A training step goes through thousands of stacks, and each would cost a miss of the TLB too. */
static void move_to_huge_pages(struct memo *memo) {
    static unsigned busy_threads;
    void *room = ADD(busy_threads, 1) <= MOST_BUSY_THREADS ? dense_map_huge_pages(memo_most_bytes()) : NULL;
    if (room) memo->room = room;
}

/* What was known is soon learnt again. Most threads never need more than the first size. */
static void enlarge(struct memo *memo) {
    size_t capacity = memo->capacity ? (size_t)memo->capacity * GROWTH : FIRST_CAPACITY;
    if (memo->room && capacity == BUSY_CAPACITY) move_to_huge_pages(memo);
    void *tables = memo->room ? memset(memo->room, 0, memo->capacity * row_bytes)
                              : os_map_file(-1, capacity * row_bytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS);
    if (!tables) return;
    if (!memo->room) os_unmap(memo->stacks);
    memo->stacks = tables;
    memo->segments = (struct memo_segment *)memo_stack_at(memo, LINES * capacity);
    memo->slots = (struct memo_slot *)(memo->segments + SEGMENTS * capacity);
    memo->segments_by_content = (uint16_t *)(memo->slots + SLOTS * capacity);
    memo->capacity = (uint32_t)capacity;
    memo->slot_mask = SLOTS * memo->capacity - 1;
    memo->line_count = memo->segment_count = 0;
    flush(memo);
}

static size_t lines_for(size_t link_count) {
    return (sizeof(struct memo_stack) + link_count * sizeof(struct memo_link) - 1) / MEMO_LINE_BYTES + 1;
}

static bool has_room(const struct memo *memo, const struct walk *walk) {
    size_t most_links = walk->path[walk->depth - 1].checks_end / MEMO_CHECKS;
    return memo->line_count + lines_for(most_links) <= (size_t)LINES * memo->capacity &&
           memo->segment_count + most_links < (size_t)SEGMENTS * memo->capacity;
}

static bool make_room(struct memo *memo, const struct walk *walk) {
    if (has_room(memo, walk)) return true;
    if (memo->capacity < MAX_CAPACITY) enlarge(memo);
    /* A full memo still serves a working set that is a little too large, so it is not dropped at once. */
    if (memo->capacity && ++memo->refusals > REFUSALS_BEFORE_FLUSH) flush(memo);
    return has_room(memo, walk);
}

static bool seen_often(struct memo *memo, uint32_t stack) {
    uint32_t *sighting = &memo->sightings[index_hash(stack) % MEMO_SIGHTINGS];
    if (*sighting >> 2 != (stack & UINT32_MAX >> 2)) *sighting = stack << 2;
    if ((*sighting & 3) == SIGHTINGS_NEEDED) return true;
    ++*sighting;
    return false;
}

static uint16_t share(struct memo *memo, const struct memo_segment *segment) {
    uint32_t hash = 0;
    for (int i = 0; i < MEMO_CHECKS; i++) hash = memo_hash(hash, segment->words[i]);
    for (;; hash++) {
        uint16_t *row = &memo->segments_by_content[hash & (CONTENT_SLOTS * memo->capacity - 1)];
        if (!*row) memo->segments[ *row = (uint16_t)memo->segment_count++] = *segment;
        if (memcmp(&memo->segments[*row], segment, sizeof *segment) == 0) return *row;
    }
}

/* Gathers checks from the outside in, so that stacks with the same outer frames get the same segments. */
struct packer {
    struct memo *memo;
    const uintptr_t *slots[MEMO_CHECKS]; /* Filled from the end. */
    size_t count;
    struct memo_link *link, *end; /* Likewise. */
    const uintptr_t *outer_base;
    bool is_too_wide;
};

static int16_t distance(struct packer *packer, const uintptr_t *base, const uintptr_t *slot) {
    packer->is_too_wide |= slot - base != (int16_t)(slot - base);
    return (int16_t)(slot - base);
}

/* A short segment repeats its first check. */
static struct memo_segment pack(struct packer *packer, const uintptr_t *base) {
    struct memo_segment segment = {0};
    for (size_t i = 0, first = MEMO_CHECKS - packer->count; i < MEMO_CHECKS; i++) {
        const uintptr_t *slot = packer->slots[i < first ? first : i];
        segment.words[i] = *slot;
        segment.places[i] = distance(packer, base, slot);
    }
    if (packer->link < packer->end) packer->link->advance = distance(packer, base, packer->outer_base);
    packer->outer_base = base;
    packer->count = 0;
    return segment;
}

static void add_check(struct packer *packer, const uintptr_t *slot) {
    if (packer->count == MEMO_CHECKS) {
        struct memo_segment full = pack(packer, packer->slots[0]);
        (--packer->link)->segment = share(packer->memo, &full);
    }
    packer->slots[MEMO_CHECKS - ++packer->count] = slot;
}

/* Returns its row, or 0 if the frames are too large to describe. */
static uint16_t add_stack(struct memo *memo, struct caller caller, const struct walk *walk) {
    const struct walk_frame *innermost = &walk->path[walk->depth - 1];
    uint32_t checks = innermost->checks_end, row = memo->line_count;
    if (!checks) return 0;
    uint32_t link_count = (checks - 1) / MEMO_CHECKS;
    struct memo_stack *added = memo_stack_at(memo, row);
    struct packer packer = {
        .memo = memo, .link = added->outer + link_count, .end = added->outer + link_count};
    for (uint32_t i = 0; i < checks; i++) add_check(&packer, walk->checks[i].slot);
    *added = (struct memo_stack){.origin = memo_origin(caller),
                                 .pc = caller.frame[1],
                                 .stack = innermost->id,
                                 .inner = pack(&packer, (const uintptr_t *)caller.sp)};
    added->inner.outer_count = link_count;
    if (packer.is_too_wide) return 0;
    memo->line_count += (uint32_t)lines_for(link_count);
    return (uint16_t)row;
}

struct check {
    const uintptr_t *slot;
    uintptr_t word;
};

/* The first of a known stack's checks that fails now, or that reads `stop`. */
static struct check first_failure(const struct memo *memo, uint16_t row, const uintptr_t *base,
                                  const uintptr_t *stop) {
    const struct memo_stack *known = memo_stack_at(memo, row);
    const struct memo_segment *segment = &known->inner;
    for (const struct memo_link *link = known->outer;; link++) {
        for (int i = 0; i < MEMO_CHECKS; i++) {
            struct check check = {base + segment->places[i], segment->words[i]};
            if (*check.slot != check.word || check.slot == stop) return check;
        }
        if (link == known->outer + known->inner.outer_count) return (struct check){0};
        segment = &memo->segments[link->segment];
        base += link->advance;
    }
}

static void link_node(struct memo *memo, uint32_t hash, union memo_node node) {
    *memo_slot_of(memo, hash) = (struct memo_slot){hash, node};
}

/* Finds the hash of the branch for the present stack, adding a fork where it first leaves `similar`. */
static bool branch_off(struct memo *memo, const uintptr_t *sp, uint16_t similar, uint32_t *hash) {
    struct check parting = first_failure(memo, similar, sp, NULL);
    const uintptr_t *base = memo_fork_base((uintptr_t)sp);
    ptrdiff_t place = parting.slot ? parting.slot - base : 0;
    if (!place || place != (int16_t)place) return false;
    union memo_node fork = {.stack = similar, .place = (int16_t)place}, node;
    while ((node = memo_slot_of(memo, *hash)->node).place &&
           first_failure(memo, similar, sp, base + node.place).slot != parting.slot)
        *hash = memo_hash(node.word, base[node.place]);
    if (!node.word) return false;
    if (node.place == fork.place) {
        fork = node;
    } else {
        link_node(memo, *hash, fork);
        link_node(memo, memo_hash(fork.word, parting.word), node);
    }
    *hash = memo_hash(fork.word, *parting.slot);
    return true;
}

void memo_offer(struct memo *memo, struct caller caller, const struct walk *walk) {
    if (memo->epoch != walk->epoch && memo->capacity) flush(memo);
    memo->epoch = walk->epoch;
    if (!walk->depth || walk->is_new || !seen_often(memo, walk->path[walk->depth - 1].id) ||
        !make_room(memo, walk))
        return;
    union memo_node fork = {0}, end = memo_descend(memo, caller, memo_mapped(walk, caller), &fork);
    uint16_t similar = end.word ? end.stack : fork.stack, row = add_stack(memo, caller, walk);
    uint32_t hash = memo_hash(memo_origin(caller), caller.frame[1]);
    const struct memo_stack *known = memo_stack_at(memo, similar);
    if (row && (!similar || (known->origin == memo_origin(caller) && known->pc == caller.frame[1] &&
                             branch_off(memo, (const uintptr_t *)caller.sp, similar, &hash))))
        link_node(memo, hash, (union memo_node){.stack = row});
}
