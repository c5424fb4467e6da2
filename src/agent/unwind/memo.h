/* One thread's memo of its frequent stacks. A walk is a chain of dependent loads; the memo keeps the words
 * that a walk read and checks them with independent ones. A failed check branches, as in a radix trie.
 * Its size is fixed, and only stacks seen several times get in. Needs agent_enter. */
#pragma once

#include "agent/os/index.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/walk.h"

enum { MEMO_SLOTS = 1 << 14, MEMO_ARENA_WORDS = 1 << 19, MEMO_SIGHTINGS = 1 << 13, MEMO_SLOTS_BELOW_SP = 64 };

struct memo_run {
    uint32_t length, stack;
    const void *call; /* With `site`, the last answer for this stack. */
    uint32_t site;
    uint64_t checks[]; /* The expected word << 16 | its place, in words from MEMO_SLOTS_BELOW_SP below sp. */
};

struct memo {
    unsigned epoch;
    uint32_t entries, used_words, refusals;
    struct memo_slot {
        uint64_t key;
        struct memo_run *run;
    } slots[MEMO_SLOTS];
    uint32_t sightings[MEMO_SIGHTINGS];
    uint64_t arena[MEMO_ARENA_WORDS];
};

/* Where a search ended: the key that would lead on, after this many checks had been made. */
struct memo_miss {
    uint64_t key;
    size_t checked;
};

ALWAYS_INLINE uint64_t memo_key(uintptr_t place, uintptr_t word) {
    return (place * 0xd6e8feb86659fd93ull + word) | 1ull << 63;
}

ALWAYS_INLINE struct memo_slot *memo_slot(struct memo *memo, uint64_t key) {
    size_t at = index_hash(key) % MEMO_SLOTS;
    while (UNLIKELY(memo->slots[at].key != key) && memo->slots[at].key) at = (at + 1) % MEMO_SLOTS;
    return &memo->slots[at];
}

ALWAYS_INLINE struct memo_run *memo_find(struct memo *memo, struct caller caller, struct memo_miss *miss) {
    const uintptr_t *base = (const uintptr_t *)caller.sp - MEMO_SLOTS_BELOW_SP;
    *miss = (struct memo_miss){memo_key(caller.sp, caller.frame[1]), 0};
    if (UNLIKELY(memo->epoch != LOAD(modules_epoch) || !memo->entries)) return NULL;
    for (struct memo_run *run; (run = memo_slot(memo, miss->key)->run);) {
        const uint64_t *check = run->checks, *end = check + run->length;
        while (check < end && base[(uint16_t)*check] == *check >> 16) check++;
        if (check == end) return run;
        miss->key = memo_key((uintptr_t)check, base[(uint16_t)*check]);
        miss->checked += (size_t)(check - run->checks) + 1;
    }
    return NULL;
}

/* Offers the stack that `walk` has just taken after a miss. */
void memo_offer(struct memo *memo, struct caller caller, struct memo_miss miss, const struct walk *walk);
