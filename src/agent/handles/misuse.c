#include "agent/handles/misuse.h"

#include "agent/handles/driver.h"
#include "agent/sites/blocks.h"

enum { REMEMBERED_RELEASES = 1 << 14 };

struct past_release {
    uintptr_t value;
    uint64_t bytes;
    uint32_t site, stack;
};

HOT_DATA size_t misuse_registered_count;
static struct past_release past[REMEMBERED_RELEASES];
static size_t past_count;
static bool has_shut_down;

/* A cache of the registered ranges, since every free is checked against them. */
static struct vector registered;
static bool registered_is_current;

void misuse_count_registration_locked(int change) {
    misuse_registered_count += (size_t)change;
    registered_is_current = false;
}

void misuse_note_shutdown(void) { STORE(has_shut_down, true); }

/* Each release comes here, so threads may race. At worst a failure then gets no cause. */
void misuse_note_release(const struct resource *resource, uint32_t stack) {
    size_t count = LOAD(past_count);
    STORE(past_count, count + 1);
    past[count % REMEMBERED_RELEASES] =
        (struct past_release){resource->value, resource->bytes, resource->site, stack};
}

static void record_locked(struct ledger_misuse misuse) {
    for (uint32_t id = ledger_last(LEDGER_MISUSES); id > 0; id--) {
        struct ledger_misuse *known = ledger_row(LEDGER_MISUSES, id);
        if (known->site != misuse.site || known->meant_site != misuse.meant_site ||
            known->mistake != misuse.mistake)
            continue;
        known->count++;
        known->bytes += misuse.bytes;
        return;
    }
    misuse.count = 1;
    if (misuse.site) ledger_append(LEDGER_MISUSES, &misuse);
}

static bool is_mistake(enum mistake mistake, const struct resource *resource, unsigned family,
                       uintptr_t value) {
    bool same_family = resource->family == family;
    switch (mistake) {
    case MISTAKE_WRONG_CALL:
        return resource->value == value && !(ledger_site(resource->site)->flags & SITE_UNSCANNABLE);
    case MISTAKE_INTERIOR:
        return value - resource->value < resource->span_bytes && resource->family != KIND_ADDRESS_RANGE;
    case MISTAKE_TRUNCATED:
        return same_family &&
               (value == (uint32_t)resource->value || value == (uintptr_t)(int32_t)resource->value);
    default: return same_family && resource->value == value;
    }
}

static bool find_mistake(enum mistake mistake, unsigned family, uintptr_t value,
                         struct ledger_misuse *misuse) {
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = count; i-- > 1;) {
        if (all[i].family >= KIND_COUNT || !all[i].site || !is_mistake(mistake, &all[i], family, value))
            continue;
        misuse->mistake = mistake;
        misuse->meant_site = all[i].site;
        misuse->bytes = all[i].bytes;
        misuse->offset = mistake == MISTAKE_INTERIOR ? value - all[i].value : 0;
        return true;
    }
    return false;
}

static bool find_past_release(unsigned family, uintptr_t value, struct ledger_misuse *misuse) {
    for (size_t back = 1, count = LOAD(past_count); back <= count && back <= REMEMBERED_RELEASES; back++) {
        const struct past_release *release = &past[(count - back) % REMEMBERED_RELEASES];
        if (release->value != value || !release->site ||
            resources_family(ledger_site(release->site)->kind) != family)
            continue;
        misuse->mistake = release->stack ? MISTAKE_TWICE : MISTAKE_AFTER_RESET;
        misuse->meant_site = release->site;
        misuse->bytes = release->bytes;
        misuse->first_release_stack = release->stack;
        return true;
    }
    return false;
}

/* In order of how sure the evidence is. */
static void diagnose_locked(unsigned family, uintptr_t value, struct ledger_misuse *misuse) {
    if (find_mistake(MISTAKE_WRONG_CALL, family, value, misuse) || find_past_release(family, value, misuse) ||
        find_mistake(MISTAKE_INTERIOR, family, value, misuse) ||
        find_mistake(MISTAKE_TRUNCATED, family, value, misuse))
        return;
    if (value % sizeof value == 0 && os_is_readable(value) &&
        find_mistake(MISTAKE_ADDRESS_OF, family, *(const uintptr_t *)value, misuse))
        return;
    const uint32_t *entry =
        kind_is_memory(family) && family != KIND_REGISTERED ? blocks_entry_at(value) : NULL;
    if (!entry) return;
    struct block block = blocks_decode(entry, value);
    *misuse = (struct ledger_misuse){misuse->site,     block.site, 0, MISTAKE_WRONG_CALL, misuse->error, 0,
                                     block.size_bytes, 0};
}

void misuse_note_failure(struct caller caller, struct call *call, enum kind kind, uintptr_t value, int error,
                         const struct resource *open) {
    bool is_drivers = !kind_has(kind, KIND_LIBRARY_HANDLE);
    struct ledger_misuse misuse = {.site = sites_of_call(caller, call, kind, -1, 0),
                                   .meant_site = open ? open->site : 0,
                                   .bytes = open ? open->bytes : 0,
                                   .error = error};
    lock_acquire(&resources_lock);
    if ((is_drivers && error == DRIVER_DEINITIALIZED) || (open && has_shut_down))
        misuse.mistake = MISTAKE_SHUTDOWN;
    else if (is_drivers && error == DRIVER_NOT_PERMITTED)
        misuse.mistake = MISTAKE_IN_CALLBACK;
    else if (!open)
        diagnose_locked(resources_family(kind), value, &misuse);
    record_locked(misuse);
    lock_release(&resources_lock);
}

void misuse_note_hint(struct caller caller, struct call *call, enum kind kind, enum mistake hint,
                      const struct resource *meant) {
    struct ledger_misuse misuse = {.site = sites_of_call(caller, call, kind, -1, 0),
                                   .meant_site = meant ? meant->site : 0,
                                   .mistake = hint};
    lock_acquire(&resources_lock);
    record_locked(misuse);
    lock_release(&resources_lock);
}

struct registration {
    struct range span;
    uintptr_t site;
};

static void refresh_registered_locked(void) {
    size_t count;
    const struct resource *all = resources_all(&count);
    registered.count = 0;
    for (size_t i = 1; i < count; i++) {
        struct registration *added =
            all[i].family == KIND_REGISTERED ? vector_push(&registered, sizeof *added) : NULL;
        if (added)
            *added = (struct registration){{all[i].value, all[i].value + all[i].span_bytes}, all[i].site};
    }
    os_sort(registered.items, registered.count, sizeof(struct registration));
    registered_is_current = true;
}

void misuse_check_host_release(struct caller caller, struct call *call, struct range span,
                               enum mistake mistake) {
    lock_acquire(&resources_lock);
    if (!registered_is_current) refresh_registered_locked();
    const struct registration *all = registered.items;
    size_t at = os_count_up_to(all, registered.count, sizeof *all, span.end - 1);
    struct registration hit =
        at && all[at - 1].span.end > span.start ? all[at - 1] : (struct registration){0};
    lock_release(&resources_lock);
    if (!hit.site || has_shut_down) return;
    uint32_t site = sites_of_call(caller, call, KIND_REGISTERED, -1, 0);
    lock_acquire(&resources_lock);
    record_locked((struct ledger_misuse){.site = site,
                                         .meant_site = (uint32_t)hit.site,
                                         .mistake = mistake,
                                         .bytes = hit.span.end - hit.span.start});
    lock_release(&resources_lock);
}

void misuse_reset_in_child(void) { misuse_registered_count = past_count = 0; }
