#include "agent/heap/mappings.h"

#include "agent/sites/sites.h"

/* Sorted, with all its free room as a gap where the last change was. The next is mostly close by. */
static struct vector mappings;
static size_t gap_start, gap_length;

static struct lock lock;
static uint32_t last_family = MAPPINGS_BREAK;
static bool has_reserved;

static struct mapping *at(size_t index) {
    return (struct mapping *)mappings.items + index + (index < gap_start ? 0 : gap_length);
}

static void move_gap_locked(size_t index) {
    struct mapping *all = mappings.items;
    if (index < gap_start)
        os_move_words(all + index + gap_length, all + index, (gap_start - index) * sizeof *all);
    if (index > gap_start)
        os_move_words(all + gap_start, all + gap_start + gap_length, (index - gap_start) * sizeof *all);
    gap_start = index;
}

const struct mapping *mappings_all(size_t *count) {
    move_gap_locked(*count = mappings.count);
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
    size_t before = os_count_up_to(mappings.items, gap_start, sizeof(struct mapping), address);
    return before < gap_start ? before
                              : before + os_count_up_to(at(gap_start), mappings.count - gap_start,
                                                        sizeof(struct mapping), address);
}

static void remove_locked(size_t index) {
    count(*at(index), -1, false);
    move_gap_locked(index);
    gap_length++;
    mappings.count--;
}

static bool make_room_locked(void) {
    if (gap_length) return true;
    if (!vector_reserve(&mappings, (mappings.count + 1) * sizeof(struct mapping))) return false;
    gap_start = mappings.count;
    gap_length = mappings.capacity_bytes / sizeof(struct mapping) - mappings.count;
    return true;
}

static bool are_one(const struct mapping *first, const struct mapping *next) {
    return first->span.end == next->span.start && first->family == next->family &&
           first->site == next->site && first->is_reserved == next->is_reserved &&
           first->is_allocators == next->is_allocators && first->was_reserved == next->was_reserved;
}

/* A reservation that is committed bit by bit stays one mapping, as it does for the kernel. */
static void insert_locked(struct mapping mapping, bool is_new) {
    size_t index = count_up_to_locked(mapping.span.start);
    if (index < mappings.count && are_one(&mapping, at(index))) {
        mapping.span.end = at(index)->span.end;
        remove_locked(index);
    }
    if (index && are_one(at(index - 1), &mapping)) {
        if (!mapping.is_reserved)
            sites_add(mapping.site, 0, (int64_t)(mapping.span.end - mapping.span.start), is_new);
        at(index - 1)->span.end = mapping.span.end;
    } else if (make_room_locked()) {
        move_gap_locked(index);
        ((struct mapping *)mappings.items)[gap_start++] = mapping;
        gap_length--;
        mappings.count++;
        count(mapping, 1, is_new);
    }
}

static struct mapping erase_locked(struct range span) {
    struct mapping cut = {0};
    for (size_t index; (index = count_up_to_locked(span.end - 1));) {
        const struct mapping *last = at(index - 1);
        if (last->span.end <= span.start) break;
        struct mapping before = cut = *last, after = cut;
        remove_locked(index - 1);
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
    for (size_t index; span.start < span.end && (index = count_up_to_locked(span.end - 1));) {
        struct mapping part = *at(index - 1);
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

bool mappings_find(uintptr_t start, struct mapping *found) {
    if (!*agent_recording) return false;
    uint64_t mask = begin();
    size_t index = count_up_to_locked(start);
    bool is_found = index && at(index - 1)->span.start == start;
    if (is_found) *found = *at(index - 1);
    end(mask);
    return is_found;
}

void mappings_each(void (*visit)(const struct mapping *mapping, void *state), void *state, bool are_stopped) {
    uint64_t mask = are_stopped ? 0 : begin();
    for (size_t i = 0; i < mappings.count; i++) visit(at(i), state);
    if (!are_stopped) end(mask);
}

void mappings_disown(void) {
    uint64_t mask = begin();
    for (size_t i = 0; i < mappings.count; i++) at(i)->site = 0;
    end(mask);
}

void mappings_reset_in_child(void) {
    lock = (struct lock){0};
    for (size_t i = 0; i < mappings.count; i++) at(i)->site = 0;
}
