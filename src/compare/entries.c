#include "compare/entries.h"

static void add_part(struct arena *arena, struct entry *entry, struct entry_part part, bool has_same_cycle) {
    if (!has_same_cycle) part.rate = (struct rate){.bytes_per_second = part.rate.bytes_per_second};
    entry->bytes += part.amount.bytes;
    ARRAY_EACH(known, entry->parts) {
        if (known->kind != part.kind) continue;
        if (known->device != part.device) known->device = -1;
        amount_add(&known->amount, part.amount);
        rate_add(&known->rate, part.rate, 1);
        known->is_held &= part.is_held;
        return;
    }
    *ARRAY_ADD(arena, entry->parts) = part;
}

static int largest_part_first(const void *left, const void *right) {
    const struct entry_part *a = left, *b = right;
    int order = COMPARE(b->amount.bytes, a->amount.bytes);
    return order ? order : COMPARE(a->kind, b->kind);
}

/* A handle has no bytes, but it is what the user must release. */
static void sort_parts(struct entry *entry) {
    ARRAY_SORT(entry->parts, largest_part_first);
    enum kind kind = entry_lead(entry)->facts.kind;
    for (size_t i = entry->parts.count; !kind_is_memory(kind) && i-- > 1;) {
        if (entry->parts.items[i].kind != kind) continue;
        struct entry_part handles = entry->parts.items[i];
        entry->parts.items[i] = entry->parts.items[i - 1];
        entry->parts.items[i - 1] = handles;
    }
}

static bool fills_card(enum kind kind) { return kind_has(kind, KIND_ON_DEVICE) || kind == KIND_TENSOR; }

/* Of the card that the largest finding fills. */
static void forecast(struct entry *entry) {
    struct growth sum = {0};
    ARRAY_EACH(link, entry->findings) {
        const struct finding *finding = *link;
        if (!finding->growth.fills_gpu) continue;
        int device = finding->device;
        double bytes_per_second = fills_card(finding->facts.kind) ? finding->growth.rate.bytes_per_second : 0;
        ARRAY_EACH(included, finding->includes)
            if (fills_card(included->kind))
                device = included->device, bytes_per_second += included->rate.bytes_per_second;
        if (!sum.fills_gpu) {
            sum = (struct growth){.free_bytes = finding->growth.free_bytes, .fills_gpu = true};
            entry->filling_device = device;
        }
        if (device == entry->filling_device) sum.rate.bytes_per_second += bytes_per_second;
    }
    entry->seconds_until_full = growth_seconds_until_full(&sum);
}

/* A line of the user's or the GPU's memory says more than small blocks do, however many. */
static bool is_telling(const struct finding *finding) {
    return finding->facts.caller != CALLER_NONE || kind_has(finding->facts.kind, KIND_GPU_MEMORY);
}

static int lead_first(const void *left, const void *right) {
    const struct finding *a = *(const struct finding *const *)left,
                         *b = *(const struct finding *const *)right;
    int order = COMPARE(b->judgement.outcome, a->judgement.outcome);
    if (!order) order = COMPARE(is_telling(b), is_telling(a));
    if (!order) order = COMPARE(finding_bytes(b), finding_bytes(a));
    return order ? order : COMPARE(a, b);
}

static void sum_up(struct arena *arena, struct entry *entry) {
    ARRAY_SORT(entry->findings, lead_first);
    entry->verdict = entry_lead(entry)->judgement.verdict;
    entry->outcome = entry_lead(entry)->judgement.outcome;
    entry->growth = entry_lead(entry)->growth;
    ARRAY_EACH(link, entry->findings) {
        const struct finding *finding = *link;
        if (!entry->growth.cycle && finding->growth.cycle) entry->growth = finding->growth;
        bool has_same_cycle = text_is(finding->growth.cycle, entry->growth.cycle);
        add_part(arena, entry,
                 (struct entry_part){finding->facts.kind, finding->device, finding->amount,
                                     finding->growth.rate, false},
                 has_same_cycle);
        ARRAY_EACH(included, finding->includes)
            add_part(
                arena, entry,
                (struct entry_part){included->kind, included->device, included->amount, included->rate, true},
                has_same_cycle);
    }
    sort_parts(entry);
    entry->growth.rate = (struct rate){0};
    ARRAY_EACH(part, entry->parts)
        if (!entry->growth.rate.bytes_per_cycle && !entry->growth.rate.count_per_cycle)
            entry->growth.rate = part->rate;
    forecast(entry);
}

struct entry entry_of_finding(struct arena *arena, const struct finding *finding) {
    struct entry entry = {.id = finding->id};
    *ARRAY_ADD(arena, entry.findings) = finding;
    sum_up(arena, &entry);
    return entry;
}

static bool opens_entry(const struct report *report, const struct finding *finding) {
    if (finding->failure.leak_key) return false;
    if (report->is_diff) return finding_has_grown(finding);
    return finding->judgement.outcome != OUTCOME_CLEAR && !finding->is_aside;
}

/* What is too small for an entry of its own is still part of what its line piles up. */
static bool joins_entry(const struct report *report, const struct finding *finding) {
    bool is_minor_rise =
        finding->judgement.rule == RULE_SMALL_GROWTH || finding->judgement.rule == RULE_THEIR_SMALL_GROWTH;
    return !report->is_diff && is_minor_rise && !finding->is_aside;
}

static int most_pressing_first(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = COMPARE(b->outcome, a->outcome);
    if (!order) order = COMPARE(b->bytes, a->bytes);
    return order ? order : COMPARE(entry_lead(a), entry_lead(b));
}

void entries_make(struct report *report) {
    SCRATCH_ARENA(scratch);
    struct arena *arena = &report->arena;
    struct map links = {0};
    memset(&report->entries, 0, sizeof report->entries);
    ARRAY_EACH(finding, report->findings) {
        uint64_t *link = opens_entry(report, finding) ? map_at(&scratch, &links, finding->entry_key) : NULL;
        if (!link || *link) continue;
        ARRAY_ADD(arena, report->entries)->id = (uint32_t)(finding->entry_key >> 32) | 1;
        *link = report->entries.count;
    }
    ARRAY_EACH(finding, report->findings) {
        const struct finding *leak =
            finding->failure.leak_key ? report_find(report, finding->failure.leak_key) : NULL;
        bool is_part = leak || opens_entry(report, finding) || joins_entry(report, finding);
        uint64_t link = is_part ? map_get(&links, (leak ? leak : finding)->entry_key) : 0;
        struct entry *entry = link ? ROW(report->entries, link) : NULL;
        finding->entry_id = entry ? entry->id : 0;
        if (entry && leak) *ARRAY_ADD(arena, entry->failed_releases) = finding;
        if (entry && !leak) *ARRAY_ADD(arena, entry->findings) = finding;
    }
    ARRAY_EACH(entry, report->entries) sum_up(arena, entry);
    ARRAY_SORT(report->entries, most_pressing_first);
}
