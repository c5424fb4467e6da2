/* One thread's memo of its frequent stacks. A walk is a chain of dependent loads; the memo keeps the words
 * that a walk read, and checks them with independent ones.
 *
 * A guess comes first: the stack that followed the last one before, or else the end of a trie whose forks are
 * the words at which known stacks differ. Every word of the guess is then checked, so a wrong one costs only
 * time. The size is bounded, and only stacks seen several times get in. Needs agent_enter. */
#pragma once

#include "agent/os/index.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/walk.h"

enum { MEMO_CHECKS = 6, MEMO_LINE_BYTES = 64, MEMO_SIGHTINGS = 1 << 13 };

/* Checks, from the inside out. Stacks share their outer segments. */
struct memo_segment {
    uintptr_t words[MEMO_CHECKS];
    int16_t places[MEMO_CHECKS]; /* In words from the segment's base. */
    uint32_t outer_count;        /* Only in a stack's own segment. */
};

struct memo_link {
    uint16_t segment;
    int16_t advance; /* From the base before to this segment's. The first base is sp. */
};

/* It takes as many cache lines as it needs, and its row is that of the first. */
struct memo_stack {
    uintptr_t origin, pc;
    uint32_t stack, site;
    uint32_t call;         /* With `site`, the last answer for this stack. */
    uint16_t next;         /* The stack that followed it last time, */
    bool is_next_repeated; /* and the time before. */
    struct memo_segment inner;
    struct memo_link outer[]; /* A list, since following a chain would make each load wait for the last. */
};

/* A fork reads the word at `place`, and `stack` is any below it. With place 0 the node is that stack. */
union memo_node {
    uint32_t word;
    struct {
        uint16_t stack;
        int16_t place;
    };
};

struct memo_slot {
    uint32_t hash;
    union memo_node node;
};

/* Row 0 of `stacks` and `segments` stands for none. */
struct memo {
    unsigned epoch;
    uint32_t slot_mask; /* 0 until the tables exist. */
    struct memo_slot *slots;
    char *stacks;
    struct memo_stack *last;
    struct memo_segment *segments;
    uint16_t *segments_by_content;
    uint32_t capacity, line_count, segment_count, refusals;
    void *room; /* Of memo_most_bytes, for the tables; or NULL if they are to be mapped. */
    uint32_t sightings[MEMO_SIGHTINGS];
};

size_t memo_most_bytes(void);

/* A hook's own frame is among the words, and its size differs from hook to hook. */
ALWAYS_INLINE uintptr_t memo_origin(struct caller caller) {
    return caller.sp ^ (caller.sp - (uintptr_t)caller.frame) << 48;
}

ALWAYS_INLINE uint32_t memo_hash(uintptr_t node, uintptr_t word) {
    return (uint32_t)((node * 0xd6e8feb86659fd93ull + word) * 0x9e3779b97f4a7c15ull >> 32);
}

/* Stacks with one origin and pc never differ in this word, so it can be the forks' place 0. */
ALWAYS_INLINE const uintptr_t *memo_fork_base(uintptr_t sp) { return (const uintptr_t *)sp - 1; }

/* The slot with this hash, or the empty one where it belongs. */
ALWAYS_INLINE struct memo_slot *memo_slot_of(const struct memo *memo, uint32_t hash) {
    for (uint32_t at = hash >> 12;; at++) {
        struct memo_slot *slot = &memo->slots[at & memo->slot_mask];
        if (LIKELY(slot->hash == hash) || !slot->node.word) return slot;
    }
}

ALWAYS_INLINE struct memo_stack *memo_stack_at(const struct memo *memo, size_t row) {
    return (struct memo_stack *)(memo->stacks + row * MEMO_LINE_BYTES);
}

ALWAYS_INLINE bool memo_segment_matches(const struct memo_segment *segment, const uintptr_t *base) {
#pragma GCC unroll 6
    for (int i = 0; i < MEMO_CHECKS; i++)
        if (UNLIKELY(base[segment->places[i]] != segment->words[i])) return false;
    return true;
}

/* In this order each word is one that a walk would read, so it is safe on any stack. */
ALWAYS_INLINE bool memo_matches(const struct memo *memo, const struct memo_stack *known,
                                struct caller caller) {
    const uintptr_t *base = (const uintptr_t *)caller.sp;
    if (known->origin != memo_origin(caller) || known->pc != caller.frame[1] ||
        !memo_segment_matches(&known->inner, base))
        return false;
    for (const struct memo_link *link = known->outer; link < known->outer + known->inner.outer_count; link++)
        if (!memo_segment_matches(&memo->segments[link->segment], base += link->advance)) return false;
    return true;
}

/* A fork's word need not be one of this stack's, so it is read only where memory is known to be mapped. */
ALWAYS_INLINE union memo_node memo_descend(const struct memo *memo, struct caller caller, struct range mapped,
                                           union memo_node *last_fork) {
    union memo_node node = memo_slot_of(memo, memo_hash(memo_origin(caller), caller.frame[1]))->node;
    while (node.place) {
        const uintptr_t *word = memo_fork_base(caller.sp) + node.place;
        if (UNLIKELY(!range_holds(mapped, (uintptr_t)word)) && !os_is_readable((uintptr_t)word))
            return (union memo_node){0};
        *last_fork = node;
        node = memo_slot_of(memo, memo_hash(node.word, *word))->node;
    }
    return node;
}

ALWAYS_INLINE struct range memo_mapped(const struct walk *walk, struct caller caller) {
    uintptr_t end = LIKELY(range_holds(walk->stack, caller.sp)) ? walk->stack.end : (caller.sp | 4095) + 1;
    return (struct range){(uintptr_t)caller.frame, end};
}

ALWAYS_INLINE struct memo_stack *memo_look_up(const struct memo *memo, const struct walk *walk,
                                              struct caller caller) {
    return memo_stack_at(memo,
                         memo_descend(memo, caller, memo_mapped(walk, caller), &(union memo_node){0}).stack);
}

/* Separate from memo_confirm, so that a hook can do other work while these loads are under way. */
ALWAYS_INLINE struct memo_stack *memo_guess(const struct memo *memo, const struct walk *walk,
                                            struct caller caller) {
    if (UNLIKELY(memo->epoch != LOAD(modules_epoch) || !memo->slot_mask)) return NULL;
    if (memo->last->is_next_repeated) return memo_stack_at(memo, memo->last->next);
    struct memo_stack *guess = memo_look_up(memo, walk, caller);
    __builtin_prefetch(guess);
    __builtin_prefetch(guess->outer);
    return guess;
}

/* The program's own work will have pushed the coming stacks out of the cache. `next` was fetched last time,
 * and only its innermost segments are likely to be its own. */
ALWAYS_INLINE void memo_prefetch(const struct memo *memo, const struct memo_stack *next) {
    enum { OWN_SEGMENTS = 4 };
#pragma GCC unroll 4
    for (int i = 0; i < OWN_SEGMENTS; i++) __builtin_prefetch(&memo->segments[next->outer[i].segment]);
    const struct memo_stack *after = memo_stack_at(memo, next->next);
    __builtin_prefetch(after);
    __builtin_prefetch(after->outer);
}

/* The present stack, or NULL if it is not known. */
ALWAYS_INLINE struct memo_stack *memo_confirm(struct memo *memo, const struct walk *walk,
                                              struct caller caller, struct memo_stack *found) {
    if (UNLIKELY(!found)) return NULL;
    struct memo_stack *last = memo->last;
    if (UNLIKELY(!memo_matches(memo, found, caller)) &&
        (!last->is_next_repeated || !memo_matches(memo, found = memo_look_up(memo, walk, caller), caller)))
        return NULL;
    uint16_t row = (uint16_t)((size_t)((char *)found - memo->stacks) / MEMO_LINE_BYTES);
    last->is_next_repeated = last->next == row;
    last->next = row;
    if (found->is_next_repeated) memo_prefetch(memo, memo_stack_at(memo, found->next));
    return memo->last = found;
}

/* Offers the stack that `walk` has just taken after a miss. */
void memo_offer(struct memo *memo, struct caller caller, const struct walk *walk);
