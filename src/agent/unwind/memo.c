#include "agent/unwind/memo.h"

#include <string.h>

enum { SIGHTINGS_NEEDED = 3, REFUSALS_BEFORE_FLUSH = 1 << 17 };

static void flush(struct memo *memo, unsigned epoch) {
    if (memo->entries) memset(memo->slots, 0, sizeof memo->slots);
    memo->entries = memo->used_words = memo->refusals = 0;
    memo->epoch = epoch;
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
    return place <= UINT16_MAX && word >> 48 == 0;
}

void memo_offer(struct memo *memo, struct caller caller, struct memo_miss miss, const struct walk *walk) {
    if (memo->epoch != walk->epoch) {
        flush(memo, walk->epoch);
        return;
    }
    if (!walk->depth || !seen_often(memo, walk->path[walk->depth - 1].id)) return;
    size_t header_words = sizeof(struct memo_run) / sizeof *memo->arena;
    if (memo->entries > MEMO_SLOTS / 2 ||
        memo->used_words + header_words + walk->depth * 3 > MEMO_ARENA_WORDS) {
        /* A full memo still serves a working set that is a little too large, so it is not dropped at once. */
        if (++memo->refusals > REFUSALS_BEFORE_FLUSH) flush(memo, walk->epoch);
        return;
    }
    struct memo_run *run = (struct memo_run *)&memo->arena[memo->used_words];
    *run = (struct memo_run){.stack = walk->path[walk->depth - 1].id};
    for (size_t i = walk->depth; i-- > 0;) {
        const struct walk_frame *frame = &walk->path[i];
        if (!add_check(run, &miss.checked, caller.sp, frame->fp_slot, frame->fp) ||
            !add_check(run, &miss.checked, caller.sp, frame->cfa_slot, frame->cfa) ||
            !add_check(run, &miss.checked, caller.sp, frame->return_slot, frame->return_word))
            return;
    }
    *memo_slot(memo, miss.key) = (struct memo_slot){miss.key, run};
    memo->entries++;
    memo->used_words += (uint32_t)header_words + run->length;
}
