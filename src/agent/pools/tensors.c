#include "agent/pools/tensors.h"

#include "agent/cuda/calls.h"
#include "agent/os/index.h"
#include "agent/pools/fragments.h"

/* The sites of a peak are listed anew only when it is higher by one part in so many. */
enum { PEAK_STEP_PARTS = 32 };

/* All under resources_lock. */
static struct vector tensor_sites;
static struct index tallies; /* Rows of the ledger's, by site and meaning. */
static uint64_t total_bytes, listed_bytes;

static unsigned collection_count;
static THREAD_LOCAL unsigned collection; /* 0 outside one. */
static void (*out_of_memory_observer)(void);

static void list_peak_locked(void) {
    STORE(ledger->tables[LEDGER_PEAK].last, 0);
    const uint32_t *ids = tensor_sites.items;
    for (size_t i = 0; i < tensor_sites.count; i++) {
        const struct ledger_site *site = ledger_site(ids[i]);
        if (site->bytes > 0)
            ledger_append(LEDGER_PEAK, &(struct ledger_change){ids[i], site->count, site->bytes, 0});
    }
    listed_bytes = total_bytes;
}

void tensors_note_made_locked(const struct resource *tensor) {
    struct ledger_site *site = ledger_site(tensor->site);
    uint32_t *added = site->flags & SITE_HAS_TENSORS ? NULL : vector_push(&tensor_sites, sizeof *added);
    if (added) *added = tensor->site, __atomic_fetch_or(&site->flags, SITE_HAS_TENSORS, __ATOMIC_RELAXED);
    if ((total_bytes += tensor->bytes) > ledger->peak_bytes) ledger->peak_bytes = total_bytes;
    if (total_bytes > listed_bytes + listed_bytes / PEAK_STEP_PARTS) {
        ledger->peak_ns = os_now_ns();
        list_peak_locked();
    }
}

static struct ledger_tally *tally_locked(uint32_t site, enum tally_meaning meaning) {
    uint64_t key = (uint64_t)site * TALLY_MEANING_COUNT + meaning;
    uint32_t id = (uint32_t)index_get(&tallies, key);
    if (!id && (id = ledger_append(LEDGER_TALLIES, &(struct ledger_tally){.site = site, .meaning = meaning})))
        index_put_locked(&tallies, key, id);
    return id ? ledger_row(LEDGER_TALLIES, id) : NULL;
}

/* It keeps the most that was freed on one occasion. */
static void add_to_tally_locked(const struct resource *tensor, enum tally_meaning meaning,
                                unsigned occasion) {
    struct ledger_tally *tally = tally_locked(tensor->site, meaning);
    if (!tally) return;
    if (!tally->occasions || tally->occasion != occasion) {
        tally->occasion = occasion;
        tally->occasions++;
        tally->latest_count = tally->latest_bytes = 0;
    }
    tally->latest_count++;
    if ((tally->latest_bytes += tensor->bytes) > tally->bytes)
        tally->bytes = tally->latest_bytes, tally->count = tally->latest_count;
}

/* PyTorch runs backward() for the GPU on threads of its own, and frees what the graph saved there. */
void tensors_note_freed_locked(const struct resource *tensor) {
    unsigned backward_count = LOAD(scripts_backward_count);
    bool is_unused = tensor->is_saved && tensor->target == backward_count && tensor->tid == tls.thread->tid;
    total_bytes -= tensor->bytes < total_bytes ? tensor->bytes : total_bytes;
    if (collection && !ledger->shutdown.time_ns) add_to_tally_locked(tensor, TALLY_COLLECTED, collection);
    if (is_unused && !ledger->shutdown.time_ns)
        add_to_tally_locked(tensor, TALLY_UNUSED_GRAPH, backward_count);
}

void tensors_note_collection(bool begins) { collection = begins ? ADD(collection_count, 1) : 0; }

void tensors_on_out_of_memory(void (*observer)(void)) { STORE(out_of_memory_observer, observer); }

static void add_pins_locked(uint32_t site, uint64_t idle_bytes) {
    struct ledger_tally *tally = tally_locked(site, TALLY_PINS);
    if (tally) tally->count++, tally->bytes += idle_bytes;
}

void tensors_ran_out(struct caller caller, struct call *call, uint64_t size_bytes, int device) {
    if (!agent_enter()) return;
    uint32_t site = sites_of_call(caller, call, KIND_TENSOR, device, 0);
    resources_forget_out_of_memory();
    bool is_first = !ledger->out_of_memory_site;
    agent_leave();
    if (!is_first) return;
    calls_note_out_of_memory(site, size_bytes);
    if (!agent_enter()) return;
    lock_acquire(&resources_lock);
    fragments_each_pin_locked(device, add_pins_locked);
    lock_release(&resources_lock);
    if (LOAD(out_of_memory_observer)) out_of_memory_observer();
    agent_leave();
}

void tensors_reset_in_child(void) {
    vector_free(&tensor_sites);
    index_free(&tallies);
    total_bytes = listed_bytes = 0;
}
