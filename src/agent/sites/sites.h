/* Allocation sites and their live totals. Needs agent_enter unless noted. Site 0 stands for "not recorded".
 */
#pragma once

#include "agent/frames/scripts.h"
#include "agent/os/ledger_writer.h"
#include "agent/threads/threads.h"

/* The shadow table has 23 bits for a site. */
enum { MAX_SITES = (1 << 23) - 1 };

/* A hooked call. Each lives in static storage. */
struct call {
    const char *name, *release;
    ledger_ref text;
    unsigned generation; /* Of the ledger that `text` is in. */
};

struct site_key {
    uint32_t stack, script_stack;
    struct call *call;
    enum kind kind;
    int device;
    unsigned flags;
};

uint32_t sites_find(struct site_key key);

/* Moves one resource to the site that differs from its own by `flag`, and returns that site. */
uint32_t sites_move_to_twin(uint32_t site, enum site_flags flag, uint64_t size_bytes);

/* Likewise for another kind, and another call's text unless that is 0. */
uint32_t sites_move_to_kind(uint32_t site, enum kind kind, ledger_ref call, uint64_t size_bytes);

/* Likewise for the stack and the call of the site `other`. */
uint32_t sites_move_to_other_call(uint32_t site, uint32_t other, uint64_t size_bytes);

uint32_t sites_stack_of(struct caller caller);

/* The site of a GPU resource or a mapping, with the interpreter's frames if there are any. */
uint32_t sites_of_call(struct caller caller, struct call *call, enum kind kind, int device, unsigned flags);

uint32_t sites_of_block_slowly(struct caller caller, struct call *call, struct memo_stack *known);

/* Set when this thread asks the driver for memory. A pool's hook clears it. */
extern THREAD_LOCAL bool sites_asked_for_gpu_memory;

/* Set while Python's allocator runs on this thread. What it maps then is an arena. */
extern THREAD_LOCAL bool sites_in_object_allocator;

/* How many streams are being captured into graphs. */
extern int sites_captures_open;

/* All calls lie in the agent's image, so the low bits tell them apart. Never 0. */
ALWAYS_INLINE uint32_t sites_call_tag(const struct call *call) { return (uint32_t)(uintptr_t)call | 1; }

/* For sites_of_block. Nothing else may look up a stack in between. */
ALWAYS_INLINE struct memo_stack *sites_guess(struct caller caller, size_t size_bytes) {
    return UNLIKELY(size_bytes >= scripts_min_block_bytes)
               ? NULL
               : memo_guess(&tls.thread->memo, &tls.thread->walk, caller);
}

ALWAYS_INLINE uint32_t sites_of_block(struct caller caller, struct call *call, size_t size_bytes,
                                      struct memo_stack *guess) {
    if (UNLIKELY(size_bytes >= scripts_min_block_bytes)) return sites_of_call(caller, call, KIND_HOST, -1, 0);
    struct memo_stack *known = memo_confirm(&tls.thread->memo, &tls.thread->walk, caller, guess);
    return LIKELY(known && known->call == sites_call_tag(call)) ? known->site
                                                                : sites_of_block_slowly(caller, call, known);
}

/* Changes the shared totals. Safe anywhere. */
void sites_add(uint32_t site, int64_t count, int64_t bytes, uint64_t allocations);

/* Empties `slot` for the site, unless the site is too rare to deserve a counter. */
bool sites_claim_counter(union ledger_counter *slot, uint32_t site);

/* Counts a host block in the thread's own counters, so that threads don't contend. */
ALWAYS_INLINE void sites_count_block(uint32_t site, size_t size_bytes, bool is_allocation) {
    enum { MAX_DEFERRED_BYTES = 4096 };
    int64_t bytes = is_allocation ? (int64_t)size_bytes : -(int64_t)size_bytes;
    union ledger_counter *slot = &tls.thread->counters[site % LEDGER_COUNTERS], counter = {slot->word};
    if (UNLIKELY(size_bytes > MAX_DEFERRED_BYTES || counter.site_high != site >> LEDGER_COUNTER_BITS ||
                 (is_allocation ? counter.allocations : counter.frees) == UINT8_MAX)) {
        if (size_bytes > MAX_DEFERRED_BYTES || !sites_claim_counter(slot, site))
            return sites_add(site, is_allocation ? 1 : -1, bytes, is_allocation);
        counter = (union ledger_counter){.site_high = (uint16_t)(site >> LEDGER_COUNTER_BITS)};
    }
    __atomic_store_n(&slot->word, counter.word + (is_allocation ? 1 : 1 << 8) + ((uint64_t)bytes << 32),
                     __ATOMIC_RELAXED);
}

/* One bit per site, set when its shared count or bytes change. The sampler clears them. */
extern uint64_t sites_changed[MAX_SITES / 64 + 1];

/* The count of sites at a fork: by the time the child looks, the shared ledger may have moved on or gone. */
extern uint32_t sites_made;

void sites_reset_in_child(void);
