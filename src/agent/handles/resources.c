#include "agent/handles/resources.h"

#include "agent/growth/shutdown.h"
#include "agent/handles/misuse.h"
#include "agent/os/index.h"
#include "agent/sites/sites.h"

struct lock resources_lock;
static struct vector records, buckets;
static uint32_t first_free;
static int refused_tid; /* By the driver, when it first ran out of memory. */

struct resource *resources_all(size_t *count) {
    *count = records.count;
    return records.items;
}

static struct resource *at(uint32_t index) { return (struct resource *)records.items + index; }
static uint32_t *bucket_of(uintptr_t value) {
    return (uint32_t *)buckets.items + (index_hash(value) & (buckets.count - 1));
}

static void link_locked(uint32_t index) {
    uint32_t *bucket = bucket_of(at(index)->value);
    at(index)->next = *bucket;
    *bucket = index;
}

static bool grow_buckets_locked(void) {
    struct vector larger = {0};
    size_t count = buckets.count ? buckets.count * 4 : 8192;
    if (!vector_reserve(&larger, count * sizeof(uint32_t))) return false;
    larger.count = count;
    vector_free(&buckets);
    buckets = larger;
    for (uint32_t i = 1; i < records.count; i++)
        if (at(i)->family != FAMILY_FREE) link_locked(i);
    return true;
}

uint32_t resources_insert_locked(struct resource resource) {
    if (2 * records.count >= buckets.count && !grow_buckets_locked()) return 0;
    uint32_t index = first_free;
    if (index) first_free = at(index)->next;
    while (!index) {
        struct resource *added = vector_push(&records, sizeof *added);
        if (!added) return 0;
        added->family = FAMILY_FREE;
        index = (uint32_t)records.count - 1;
    }
    if (!resource.tid) resource.tid = tls.thread->tid;
    *at(index) = resource;
    link_locked(index);
    if (resource.family == KIND_REGISTERED) misuse_count_registration_locked(1);
    return index;
}

void resources_remove_locked(struct resource *resource) {
    uint32_t index = (uint32_t)(resource - at(0)), *link = bucket_of(resource->value);
    while (*link != index) link = &at(*link)->next;
    *link = resource->next;
    if (resource->family == KIND_REGISTERED) misuse_count_registration_locked(-1);
    *resource = (struct resource){.family = FAMILY_FREE, .next = first_free};
    first_free = index;
}

static struct resource *search(uint32_t index, unsigned family, uintptr_t value, uintptr_t scope) {
    for (; index; index = at(index)->next)
        if (at(index)->value == value && at(index)->family == family && (!scope || at(index)->scope == scope))
            return at(index);
    return NULL;
}

struct resource *resources_find_locked(unsigned family, uintptr_t value, uintptr_t scope) {
    return buckets.count ? search(*bucket_of(value), family, value, scope) : NULL;
}

struct resource *resources_find_any_locked(uintptr_t value) {
    uint32_t index = buckets.count ? *bucket_of(value) : 0;
    while (index && at(index)->value != value) index = at(index)->next;
    return index ? at(index) : NULL;
}

struct resource *resources_next_locked(const struct resource *match) {
    return search(match->next, match->family, match->value, 0);
}

static void count(const struct resource *resource, int sign) {
    sites_add(resource->site, sign, sign * (int64_t)resource->bytes, sign > 0);
}

/* One in each stride, at a place that varies, against aliasing. Plain chance would leave long gaps, and one
 * at the end reads as a pile that has stopped. */
static bool is_sampled_beat(uint64_t number) {
    unsigned shift = 63 - (unsigned)__builtin_clzll(number / LEDGER_SAMPLES_PER_OCTAVE | 1);
    return ((number ^ index_hash(number >> shift)) & ((1ull << shift) - 1)) == 0;
}

/* A site's own allocations are its rhythm, where the program marks no cycles. */
static void note_beat_locked(uint32_t id) {
    struct ledger_site *site = ledger_site(id);
    if (site->count < 2) return;
    uint64_t number = site->allocations;
    struct ledger_beat *peak = site->peak_beat ? ledger_row(LEDGER_BEATS, site->peak_beat) : NULL;
    bool is_peak = !peak || site->bytes > peak->totals.bytes || site->count > peak->totals.count;
    bool is_sampled = is_sampled_beat(number);
    if (!is_peak && !is_sampled) return;
    struct ledger_beat beat = {{id, site->count, site->bytes, number}, os_now_ns(), ledger->launches};
    if (is_sampled) ledger_append(LEDGER_BEATS, &beat);
    if (!peak)
        site->peak_beat = ledger_append(LEDGER_BEATS, &beat);
    else if (is_peak)
        *peak = beat;
}

void resources_count(const struct resource *resource, int sign) {
    count(resource, sign);
    if (sign < 0 || !resource->site) return;
    lock_acquire(&resources_lock);
    note_beat_locked(resource->site);
    lock_release(&resources_lock);
}

void resources_put_back(struct resource resource) {
    lock_acquire(&resources_lock);
    resources_insert_locked(resource);
    lock_release(&resources_lock);
}

void resources_add_locked(const struct resource *resource) {
    resources_insert_locked(*resource);
    count(resource, 1);
    note_beat_locked(resource->site);
}

void resources_add(struct resource resource) {
    if (!resource.site) return;
    lock_acquire(&resources_lock);
    resources_add_locked(&resource);
    lock_release(&resources_lock);
}

static bool look_up(unsigned family, uintptr_t value, uintptr_t scope, struct resource *result, bool remove) {
    lock_acquire(&resources_lock);
    struct resource *found = resources_find_locked(family, value, scope);
    if (found) *result = *found;
    if (found && remove) resources_remove_locked(found);
    lock_release(&resources_lock);
    return found;
}

bool resources_find(unsigned family, uintptr_t value, struct resource *found) {
    return look_up(family, value, 0, found, false);
}

bool resources_take(unsigned family, uintptr_t value, uintptr_t scope, struct resource *taken) {
    shutdown_before_release();
    return look_up(family, value, scope, taken, true);
}

bool resources_take_any_memory(uintptr_t value, struct resource *taken) {
    return resources_take(KIND_DEVICE, value, 0, taken) || resources_take(KIND_PINNED, value, 0, taken);
}

bool resources_ignore(uintptr_t value) {
    bool found = false;
    lock_acquire(&resources_lock);
    for (uint32_t index = buckets.count ? *bucket_of(value) : 0; index; index = at(index)->next) {
        if (at(index)->value != value) continue;
        struct resource *resource = at(index)->family == FAMILY_VMM_USE ? at(at(index)->target) : at(index);
        if (resource->family >= KIND_COUNT) continue;
        resource->site = sites_move_to_twin(resource->site, SITE_IGNORED, resource->bytes);
        found |= resource->family != KIND_REGISTERED &&
                 resource->family != KIND_POOLED; /* These lie in host blocks. */
    }
    lock_release(&resources_lock);
    return found;
}

void resources_end_scope(uintptr_t scope, bool as_reclaimed) {
    shutdown_before_release();
    lock_acquire(&resources_lock);
    for (uint32_t i = 1; i < records.count; i++) {
        struct resource *resource = at(i);
        if (resource->scope != scope || resource->family >= KIND_COUNT) continue;
        if (as_reclaimed) {
            resource->site = sites_move_to_twin(resource->site, SITE_RECLAIMED, resource->bytes);
            misuse_note_release(resource, 0);
        } else {
            count(resource, -1);
        }
        resources_remove_locked(resource);
    }
    lock_release(&resources_lock);
}

void resources_note_out_of_memory(uint32_t failed_site, uint64_t size_bytes, uint64_t card_used_bytes) {
    if (!agent_enter()) return;
    lock_acquire(&resources_lock);
    if (!ledger->out_of_memory_site) {
        for (uint32_t id = 1; id <= ledger_last(LEDGER_SITES); id++) {
            const struct ledger_site *site = ledger_site(id);
            if (site->bytes > 0 && kind_has(site->kind, KIND_GPU_MEMORY) && !(site->flags & SITE_RECLAIMED))
                ledger_append(LEDGER_HOLDERS,
                              &(struct ledger_change){id, site->count, site->bytes, site->allocations});
        }
        ledger->out_of_memory_bytes = size_bytes;
        ledger->out_of_memory_used_bytes = card_used_bytes;
        ledger->out_of_memory_ns = os_now_ns();
        STORE(ledger->out_of_memory_site, failed_site);
        refused_tid = failed_site && ledger_site(failed_site)->kind != KIND_TENSOR ? tls.thread->tid : 0;
    }
    lock_release(&resources_lock);
    agent_leave();
}

void resources_forget_out_of_memory(void) {
    const uint64_t retry_ns = 2000000000;
    if (LOAD(refused_tid) != tls.thread->tid) return;
    lock_acquire(&resources_lock);
    if (os_now_ns() - ledger->out_of_memory_ns < retry_ns) {
        STORE(ledger->out_of_memory_site, 0);
        STORE(ledger->tables[LEDGER_HOLDERS].last, 0);
    }
    refused_tid = 0;
    lock_release(&resources_lock);
}

void resources_reset_in_child(void) {
    resources_lock = (struct lock){0};
    vector_free(&records);
    vector_free(&buckets);
    first_free = 0;
    misuse_reset_in_child();
}
