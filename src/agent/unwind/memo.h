/* One thread's memo of its frequent stacks. A walk is a chain of dependent loads; the memo keeps the words
 * that a walk read and checks them with independent ones. They form a radix trie: a run of checks,
 * then a word that picks the next run by hashing, which the processor need not predict.
 * Its size is fixed, and only stacks seen several times get in. Needs agent_enter. */
#pragma once

#include "agent/os/index.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/walk.h"

enum { MEMO_SLOTS = 1 << 16, MEMO_ARENA_WORDS = 1 << 19, MEMO_SIGHTINGS = 1 << 13, MEMO_SLOTS_BELOW_SP = 64 };

struct memo_run {
    uint64_t key;
    uint16_t length, capacity;
    uint16_t fork; /* The place of the word that picks the next run, or 0 if the stack ends here. */
    union {
        uint32_t fork_id;
        uint32_t stack;
    };
    uint32_t site;
    const void *call;  /* With `site`, the last answer for this stack. */
    uint64_t checks[]; /* The expected word << 16 | its place, in words from MEMO_SLOTS_BELOW_SP below sp. */
};

struct memo {
    unsigned epoch;
    uint32_t entries, used_words, refusals;
    /* A slot is some bits of a key, then its run's place in the arena. Only as many are used as are needed,
     * so that they stay in the first-level cache. */
    uint32_t slot_mask, slots[MEMO_SLOTS];
    uint32_t sightings[MEMO_SIGHTINGS];
    uint64_t arena[MEMO_ARENA_WORDS];
};

/* Where a search ended: at a key that has no run, or at a failed check of that key's run. */
struct memo_miss {
    uint64_t key;
    size_t checked; /* The words that were read before that run. */
};

ALWAYS_INLINE uint64_t memo_key(uintptr_t place, uintptr_t word) {
    return place * 0xd6e8feb86659fd93ull + word * 0x9e3779b97f4a7c15ull;
}

ALWAYS_INLINE uint32_t memo_hash(uint64_t key) { return (uint32_t)(key >> 32); }

ALWAYS_INLINE struct memo_run *memo_run_of(struct memo *memo, uint64_t key) {
    uint32_t hash = memo_hash(key);
    for (uint32_t at = hash, slot; (slot = memo->slots[at & memo->slot_mask]); at++) {
        struct memo_run *run = (struct memo_run *)&memo->arena[slot % MEMO_ARENA_WORDS];
        if (LIKELY((slot ^ hash) < MEMO_ARENA_WORDS && run->key == key)) return run;
    }
    return NULL;
}

ALWAYS_INLINE struct memo_run *memo_find(struct memo *memo, struct caller caller, struct memo_miss *miss) {
    const uintptr_t *base = (const uintptr_t *)caller.sp - MEMO_SLOTS_BELOW_SP;
    *miss = (struct memo_miss){memo_key(caller.sp, caller.frame[1]), 0};
    if (UNLIKELY(memo->epoch != LOAD(modules_epoch) || !memo->entries)) return NULL;
    for (struct memo_run *run; (run = memo_run_of(memo, miss->key));) {
        const uint64_t *check = run->checks, *end = check + run->length;
        for (; check < end; check++)
            if (UNLIKELY(base[(uint16_t)*check] != *check >> 16)) return NULL;
        if (!run->fork) return run;
        miss->key = memo_key(run->fork_id, base[run->fork]);
        miss->checked += run->length + 1u;
    }
    return NULL;
}

/* Offers the stack that `walk` has just taken after a miss. */
void memo_offer(struct memo *memo, struct caller caller, struct memo_miss miss, const struct walk *walk);
