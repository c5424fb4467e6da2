#include "agent/heap/mappings.h"

#include <string.h>

#include "agent/sites/sites.h"

static struct vector mappings;
static struct lock lock;
static uint32_t last_family = MAPPINGS_BREAK;
static bool has_reserved;

const struct mapping *mappings_all(size_t *count) {
    *count = mappings.count;
    return mappings.items;
}

static uint64_t begin(void) {
    uint64_t mask = os_block_signals();
    lock_acquire(&lock);
    return mask;
}

static void end(uint64_t mask) {
    lock_release(&lock);
    arch_clear_scratch_registers();
    os_restore_signals(mask);
}

static void count(struct mapping mapping, int sign, bool is_new) {
    if (!mapping.is_reserved)
        sites_add(mapping.site, sign, sign * (int64_t)(mapping.span.end - mapping.span.start), is_new);
}

/* How many begin at or before the address. */
static size_t count_up_to_locked(uintptr_t address) {
    return os_count_up_to(mappings.items, mappings.count, sizeof(struct mapping), address);
}

static void remove_locked(size_t at) {
    struct mapping *all = mappings.items;
    count(all[at], -1, false);
    memmove(all + at, all + at + 1, (--mappings.count - at) * sizeof *all);
}

static bool are_one(const struct mapping *first, const struct mapping *next) {
    return first->span.end == next->span.start && first->family == next->family &&
           first->site == next->site && first->is_reserved == next->is_reserved &&
           first->is_allocators == next->is_allocators && first->was_reserved == next->was_reserved;
}

/* A reservation that is committed bit by bit stays one mapping, as it does for the kernel. */
static void insert_locked(struct mapping mapping, bool is_new) {
    size_t at = count_up_to_locked(mapping.span.start);
    struct mapping *all = mappings.items;
    if (at < mappings.count && are_one(&mapping, &all[at])) {
        mapping.span.end = all[at].span.end;
        remove_locked(at);
    }
    if (at && are_one(&all[at - 1], &mapping)) {
        if (!mapping.is_reserved)
            sites_add(mapping.site, 0, (int64_t)(mapping.span.end - mapping.span.start), is_new);
        all[at - 1].span.end = mapping.span.end;
        return;
    }
    if (!vector_push(&mappings, sizeof mapping)) return;
    all = mappings.items;
    memmove(all + at + 1, all + at, (mappings.count - 1 - at) * sizeof mapping);
    all[at] = mapping;
    count(mapping, 1, is_new);
}

static struct mapping erase_locked(struct range span) {
    struct mapping cut = {0};
    for (size_t at; (at = count_up_to_locked(span.end - 1));) {
        const struct mapping *last = (const struct mapping *)mappings.items + at - 1;
        if (last->span.end <= span.start) break;
        struct mapping before = cut = *last, after = cut;
        remove_locked(at - 1);
        before.span.end = span.start;
        after.span.start = span.end;
        if (cut.span.start < span.start) insert_locked(before, false);
        if (cut.span.end > span.end) insert_locked(after, false);
    }
    return cut;
}

static bool is_void(struct range span) { return !*agent_recording || span.start >= span.end; }

void mappings_add(struct mapping mapping, bool carves) {
    if (is_void(mapping.span)) return;
    uint64_t mask = begin();
    struct mapping cut = erase_locked(mapping.span);
    if (mapping.family == MAPPINGS_NEW_FAMILY)
        mapping.family = carves && cut.family ? cut.family : ++last_family;
    if (mapping.was_reserved) STORE(has_reserved, true);
    insert_locked(mapping, true);
    end(mask);
}

struct mapping mappings_erase(struct range span) {
    if (is_void(span)) return (struct mapping){0};
    uint64_t mask = begin();
    struct mapping cut = erase_locked(span);
    end(mask);
    return cut;
}

void mappings_set_access(struct range span, bool has_access) {
    if (!LOAD(has_reserved) || is_void(span)) return;
    uint64_t mask = begin();
    for (size_t at; span.start < span.end && (at = count_up_to_locked(span.end - 1));) {
        struct mapping part = ((const struct mapping *)mappings.items)[at - 1];
        if (part.span.end <= span.start) break;
        if (part.span.start < span.start) part.span.start = span.start;
        if (part.span.end > span.end) part.span.end = span.end;
        span.end = part.span.start;
        if (!part.was_reserved || part.is_reserved != has_access) continue;
        erase_locked(part.span);
        part.is_reserved = !has_access;
        insert_locked(part, true);
    }
    end(mask);
}

uintptr_t mappings_end_of(uintptr_t start) {
    if (!*agent_recording) return start;
    uint64_t mask = begin();
    size_t at = count_up_to_locked(start);
    const struct mapping *all = mappings.items;
    uintptr_t found = at && all[at - 1].span.start == start ? all[at - 1].span.end : start;
    end(mask);
    return found;
}

void mappings_each(void (*visit)(const struct mapping *mapping, void *state), void *state, bool are_stopped) {
    uint64_t mask = are_stopped ? 0 : begin();
    for (size_t i = 0; i < mappings.count; i++) visit((const struct mapping *)mappings.items + i, state);
    if (!are_stopped) end(mask);
}

void mappings_reset_in_child(void) {
    lock = (struct lock){0};
    for (size_t i = 0; i < mappings.count; i++) ((struct mapping *)mappings.items)[i].site = 0;
}
