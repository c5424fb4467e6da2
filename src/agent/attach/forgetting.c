#include "agent/attach/forgetting.h"

#include <sys/mman.h>

#include "agent/cuda/idle_contexts.h"
#include "agent/growth/cycles.h"
#include "agent/handles/misuse.h"
#include "agent/heap/mappings.h"
#include "agent/pools/tensors.h"
#include "agent/python/looks.h"
#include "agent/sites/blocks.h"
#include "agent/sites/piles.h"
#include "agent/unwind/stacks.h"

/* The program may have locked its memory since. */
static void empty_window(struct block_window *window, uintptr_t start, void *unused) {
    if (OS_CALL(SYS_madvise, window, sizeof *window, MADV_DONTNEED) != 0)
        memset(window->entries, 0, sizeof window->entries);
}

void forgetting_blocks(void) { blocks_each_window(empty_window, NULL); }

static void forget_resources_locked(void) {
    size_t count;
    struct resource *all = resources_all(&count);
    for (size_t i = 1; i < count; i++)
        if (all[i].family != FAMILY_FREE) resources_remove_locked(&all[i]);
    misuse_reset_in_child();
    idle_contexts_reset_in_child();
    tensors_reset_in_child();
    sites_captures_open = 0;
}

static void forget_totals(void) {
    for (const struct thread *thread = threads_first(); thread; thread = thread->next)
        if (thread->counters) memset(thread->counters, 0, LEDGER_COUNTERS * sizeof *thread->counters);
    for (uint32_t id = 1; id <= ledger_last(LEDGER_SITES); id++) {
        struct ledger_site *site = ledger_site(id);
        site->count = site->bytes = 0;
        site->allocations = site->peak_beat = 0;
        site->flags &= (uint16_t)~SITE_HAS_TENSORS;
    }
}

static void forget_history(void) {
    static const enum ledger_table_id tables[] = {LEDGER_SERIES,  LEDGER_SAMPLES, LEDGER_CHANGES,
                                                  LEDGER_BEATS,   LEDGER_MISUSES, LEDGER_PATHS,
                                                  LEDGER_TALLIES, LEDGER_PEAK,    LEDGER_HOLDERS};
    for (size_t i = 0; i < COUNT_OF(tables); i++) ledger->tables[tables[i]].last = 0;
    for (size_t i = 0; i < LEDGER_MAX_DEVICES; i++) ledger->devices[i].pool_idle_bytes = 0;
    memset(ledger->contexts, 0, sizeof ledger->contexts);
    ledger->gaps &= 1u << GAP_SCRIPT_FRAMES; /* The interpreter is met only once. */
    ledger->out_of_memory_site = ledger->knows_pinned_use = 0;
    ledger->peak_bytes = ledger->peak_ns = ledger->launches = ledger->pause_began_cpu_ns = 0;
    ledger->snapshot_step = SNAPSHOT_IDLE;
    ledger->snapshot_owner = 0;
    ledger->attachment = (struct ledger_attachment){0};
}

bool forgetting_start_afresh(void) {
    cycles_forget();
    mappings_disown();
    forgetting_blocks();
    piles_reset_in_child();
    looks_reset_in_child();
    lock_acquire(&resources_lock);
    lock_acquire(&stacks_lock);
    lock_acquire(&modules_lock);
    bool is_moved = ledger_move();
    if (is_moved) {
        forget_resources_locked();
        forget_totals();
        forget_history();
    }
    lock_release(&modules_lock);
    lock_release(&stacks_lock);
    lock_release(&resources_lock);
    return is_moved;
}

void forgetting_inherited_modules(void) {
    size_t count;
    struct module *modules = modules_all(&count);
    for (size_t i = 0; i < count; i++) modules[i].span.end = 0;
}
