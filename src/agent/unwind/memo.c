#include "agent/unwind/memo.h"

#include <string.h>

enum { SIGHTINGS_NEEDED = 3, REFUSALS_BEFORE_FLUSH = 1 << 17 };

static void flush(struct memo *memo, unsigned epoch) {
    memo->slots[0] = memo->slot_mask = memo->entries = memo->used_words = memo->refusals = 0;
    memo->epoch = epoch;
}

enum { HEADER_WORDS = sizeof(struct memo_run) / sizeof(uint64_t), FIRST_WORD = 1, FIRST_SLOTS = 256 };

static void link_run(struct memo *memo, uint32_t place) {
    uint32_t hash = memo_hash(((struct memo_run *)&memo->arena[place])->key), at = hash;
    while (memo->slots[at & memo->slot_mask]) at++;
    memo->slots[at & memo->slot_mask] = (hash & -(uint32_t)MEMO_ARENA_WORDS) | place;
}

static void grow_slots(struct memo *memo) {
    memo->slot_mask = memo->slot_mask ? memo->slot_mask * 2 + 1 : FIRST_SLOTS - 1;
    memset(memo->slots, 0, (memo->slot_mask + 1) * sizeof *memo->slots);
    for (uint32_t place = FIRST_WORD; place < FIRST_WORD + memo->used_words;
         place += HEADER_WORDS + ((struct memo_run *)&memo->arena[place])->capacity)
        link_run(memo, place);
}

static bool seen_often(struct memo *memo, uint32_t stack) {
    uint32_t *sighting = &memo->sightings[index_hash(stack) % MEMO_SIGHTINGS];
    if (*sighting >> 2 != (stack & UINT32_MAX >> 2)) *sighting = stack << 2;
    if ((*sighting & 3) == SIGHTINGS_NEEDED) return true;
    ++*sighting;
    return false;
}

/* Returns false if the check can't be encoded. */
static bool add_check(struct memo_run *run, size_t *skip, uintptr_t sp, const uintptr_t *slot,
                      uintptr_t word) {
    if (!slot) return true;
    if (*skip) {
        --*skip;
        return true;
    }
    uintptr_t place = (uintptr_t)(slot - ((const uintptr_t *)sp - MEMO_SLOTS_BELOW_SP));
    run->checks[run->length++] = word << 16 | place;
    return place > 0 && place <= UINT16_MAX && word >> 48 == 0;
}

static struct memo_run *next_run(struct memo *memo) {
    return (struct memo_run *)&memo->arena[FIRST_WORD + memo->used_words];
}

static void add_next_run(struct memo *memo) {
    struct memo_run *run = next_run(memo);
    run->capacity = run->length;
    if (memo->entries++ * 4 >= memo->slot_mask) grow_slots(memo);
    link_run(memo, FIRST_WORD + memo->used_words);
    memo->used_words += HEADER_WORDS + run->length;
}

/* Makes the run's failed check a fork, with the rest of the run as its first branch. */
static bool split(struct memo *memo, struct memo_run *run, const uintptr_t *base, struct memo_miss *miss) {
    uint16_t at = 0;
    while (at < run->length && base[(uint16_t)run->checks[at]] == run->checks[at] >> 16) at++;
    if (at == run->length) return false;
    uint32_t fork_id = memo->entries;
    struct memo_run *rest = next_run(memo);
    *rest = *run;
    rest->key = memo_key(fork_id, run->checks[at] >> 16);
    rest->length = (uint16_t)(run->length - at - 1);
    memcpy(rest->checks, run->checks + at + 1, rest->length * sizeof *rest->checks);
    add_next_run(memo);
    run->fork = (uint16_t)run->checks[at];
    run->fork_id = fork_id;
    run->length = at;
    *miss = (struct memo_miss){memo_key(fork_id, base[run->fork]), miss->checked + at + 1};
    return true;
}

void memo_offer(struct memo *memo, struct caller caller, struct memo_miss miss, const struct walk *walk) {
    if (memo->epoch != walk->epoch) {
        flush(memo, walk->epoch);
        return;
    }
    if (!walk->depth || !seen_often(memo, walk->path[walk->depth - 1].id)) return;
    enum { LONGEST_RUN_WORDS = HEADER_WORDS + 3 * WALK_MAX_FRAMES };
    if (memo->entries + 2 > MEMO_SLOTS / 4 ||
        FIRST_WORD + memo->used_words + 2 * LONGEST_RUN_WORDS > MEMO_ARENA_WORDS) {
        /* A full memo still serves a working set that is a little too large, so it is not dropped at once. */
        if (++memo->refusals > REFUSALS_BEFORE_FLUSH) flush(memo, walk->epoch);
        return;
    }
    struct memo_run *failed = memo->entries ? memo_run_of(memo, miss.key) : NULL;
    if (failed && !split(memo, failed, (const uintptr_t *)caller.sp - MEMO_SLOTS_BELOW_SP, &miss)) return;
    struct memo_run *run = next_run(memo);
    *run = (struct memo_run){.key = miss.key, .stack = walk->path[walk->depth - 1].id};
    for (size_t i = walk->depth; i-- > 0;) {
        const struct walk_frame *frame = &walk->path[i];
        if (!add_check(run, &miss.checked, caller.sp, frame->fp_slot, frame->fp) ||
            !add_check(run, &miss.checked, caller.sp, frame->cfa_slot, frame->cfa) ||
            !add_check(run, &miss.checked, caller.sp, frame->return_slot, frame->return_word))
            return;
    }
    add_next_run(memo);
}
