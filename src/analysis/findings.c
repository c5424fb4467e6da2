#include "analysis/findings.h"

#include <inttypes.h>

#include "analysis/helpers.h"

const char *const verdict_names[] = {"leak", "misuse", "growing", "upstream", "harmless", "held"};
const char *const owner_names[] = {"program", "library", "nvidia", "runtime"};
const char *const state_names[] = {"lost", "possible", "reachable", "reclaimed", "released", "unscanned"};
const char *const trend_names[] = {"unknown", "once", "bounded", "rising"};
const char *const ending_names[] = {"running", "exit", "signal", "exec"};
const char *const root_names[ROOT_COUNT] = {NULL,     "global",  "thread",   "mapping",
                                            "loader", "ignored", "inherited"};
const char *const interior_names[INTERIOR_COUNT] = {NULL,         NULL,         "new-array", "length-prefix",
                                                    "base-class", "std-string", "list-node", "aligned"};
const char *const mistake_names[MISTAKE_COUNT] = {"unknown",
                                                  "address-of",
                                                  "truncated",
                                                  "interior",
                                                  "wrong-call",
                                                  "twice",
                                                  "in-callback",
                                                  "after-reset",
                                                  "freed-while-registered",
                                                  "unmapped-while-registered",
                                                  "shutdown"};

const char *report_text_copy(struct report *report, const char *text) {
    if (!text) return NULL;
    uint64_t *copy = map_at(&report->arena, &report->texts, hash_text(0, text));
    if (!text_is((const char *)(uintptr_t)*copy, text)) *copy = (uintptr_t)arena_copy(&report->arena, text);
    return (const char *)(uintptr_t)*copy;
}

const struct place *stack_main_place(struct stack stack) {
    for (size_t i = 0; i < stack.count; i++)
        if (stack.places[i].is_users) return &stack.places[i];
    return stack.count ? stack.places : NULL;
}

const char *place_location(struct arena *arena, const struct place *place) {
    if (!place) return "an unknown place";
    if (place->file && place->line)
        return arena_format(arena, "%s:%" PRId64, path_file_name(place->file), place->line);
    if (!place->module) return text_is(place->language, "native") ? "generated code" : place->language;
    return place->offset ? arena_format(arena, "%s+0x%" PRIx64, place->module, place->offset) : place->module;
}

/* By name and line where there are any, so that a call that the compiler duplicated is still one site. */
uint64_t place_key(const struct place *place, bool with_lines) {
    uint64_t hash = hash_text(0, place->function);
    if (place->file) hash = hash_text(hash, path_file_name(place->file));
    if (place->file && with_lines) hash = hash_number(hash, (uint64_t)place->line);
    if (!place->file && place->module && (with_lines || !place->function))
        hash = hash_number(hash, (uint64_t)place->offset);
    if (!place->file && !place->function) hash = hash_text(hash, place->module);
    return hash;
}

/* Remembered, since the ranks of a job share their stacks, which are too many to stay in the cache. */
static uint64_t hash_stack(struct report *report, uint64_t hash, struct stack stack, bool with_lines) {
    if (!stack.places || !stack.count) return hash;
    uint64_t question = hash_number(hash_number(hash, (uintptr_t)stack.places), stack.count * 2 + with_lines);
    uint64_t *answer = map_at(&report->arena, &report->stack_hashes, question);
    if (*answer) return *answer;
    for (const struct place *place = stack.places; place < stack.places + stack.count; place++) {
        uint64_t key = with_lines ? place->key : place->loose_key;
        hash = hash_number(hash, key ? key : place_key(place, with_lines));
    }
    return *answer = hash;
}

void finding_identify(struct report *report, struct finding *finding) {
    uint64_t hash = hash_number(hash_number(hash_text(0, finding->call), finding->kind),
                                finding->in_job && finding->device > 0 ? 0 : (uint64_t)finding->device);
    if (finding->summed_sites) hash = hash_text(hash_number(hash, finding->owner), finding->module);
    if (finding->is_failed_release)
        hash =
            hash_stack(report, hash_number(hash, finding->mistake + 1ull), finding->allocation_stack, false);
    finding->loose_key = hash_stack(report, hash, finding->stack, false);
    finding->key =
        hash_stack(report, hash_stack(report, hash_number(hash, finding->state), finding->stack, true),
                   finding->allocation_stack, true) |
        1;
    finding->id = (uint32_t)(finding->key >> 32);
}

void finding_include(struct arena *arena, struct finding *finding, struct included included) {
    if (!included.amount.count && !included.amount.bytes) return;
    if (finding->device < 0 && kind_has(finding->kind, KIND_LIBRARY_HANDLE) && finding->key)
        finding->device = included.device;
    ARRAY_EACH(known, finding->includes) {
        if (known->kind != included.kind) continue;
        if (known->device != included.device) known->device = -1;
        amount_add(&known->amount, included.amount);
        for (int state = 0; state < STATE_COUNT; state++)
            amount_add(&known->by_state[state], included.by_state[state]);
        return;
    }
    *ARRAY_ADD(arena, finding->includes) = included;
}

static void add_share(struct arena *arena, struct finding *finding, struct share share) {
    struct share *last = finding->shares.count ? ROW(finding->shares, finding->shares.count) : NULL;
    if (last && last->pid == share.pid && last->rank == share.rank &&
        last->program_key == share.program_key && last->capture == share.capture)
        amount_add(&last->amount, share.amount);
    else
        *ARRAY_ADD(arena, finding->shares) = share;
}

/* The worse of the two gives the words. */
static void merge(struct arena *arena, struct finding *sum, const struct finding *finding) {
    struct finding old = *sum;
    if (finding->verdict < sum->verdict || !sum->key) {
        *sum = *finding;
        memset(&sum->evidence, 0, sizeof sum->evidence);
        memset(&sum->curve, 0, sizeof sum->curve);
        memset(&sum->held_by.steps, 0, sizeof sum->held_by.steps);
        ARRAY_EACH(text, finding->evidence) *ARRAY_ADD(arena, sum->evidence) = *text;
        ARRAY_EACH(point, finding->curve) *ARRAY_ADD(arena, sum->curve) = *point;
        ARRAY_EACH(step, finding->held_by.steps) *ARRAY_ADD(arena, sum->held_by.steps) = *step;
        sum->shares = old.shares;
        sum->includes = old.includes;
    }
    sum->amount =
        (struct amount){old.amount.count + finding->amount.count, old.amount.bytes + finding->amount.bytes};
    sum->summed_sites = old.summed_sites + finding->summed_sites;
    if (old.key && old.device != finding->device) sum->device = -1;
    sum->pool_in_use_bytes = old.pool_in_use_bytes + finding->pool_in_use_bytes;
    sum->thread_exited = old.thread_exited || finding->thread_exited;
    /* A rate is one process's: the largest. Within a process, the rates of merged sites add up. */
    bool is_same_process = old.shares.count && finding->shares.count &&
                           ROW(old.shares, old.shares.count)->pid == finding->shares.items->pid &&
                           ROW(old.shares, old.shares.count)->rank == finding->shares.items->rank &&
                           ROW(old.shares, old.shares.count)->capture == finding->shares.items->capture;
    sum->last_growth = is_same_process ? old.last_growth : finding->growth;
    if (is_same_process) growth_add(&sum->last_growth, &finding->growth);
    sum->growth =
        !old.key || growth_is_faster(&sum->last_growth, &old.growth) ? sum->last_growth : old.growth;
    ARRAY_EACH(share, finding->shares) add_share(arena, sum, *share);
    ARRAY_EACH(included, finding->includes) finding_include(arena, sum, *included);
}

void report_add_finding(struct report *report, const struct finding *finding) {
    uint64_t *link = map_at(&report->arena, &report->finding_by_key, finding->key);
    if (!*link) {
        ARRAY_ADD(&report->arena, report->findings);
        *link = report->findings.count;
    }
    merge(&report->arena, ROW(report->findings, *link), finding);
}

const struct finding *report_find(const struct report *report, uint64_t key) {
    uint64_t link = map_get(&report->finding_by_key, key);
    return link ? ROW(report->findings, link) : NULL;
}

static int64_t weight(const struct finding *finding) {
    int64_t bytes = finding->amount.bytes;
    ARRAY_EACH(included, finding->includes) bytes += included->amount.bytes;
    return bytes;
}

static int worst_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = COMPARE(a->is_aside, b->is_aside);
    if (!order) order = COMPARE(a->verdict, b->verdict);
    if (!order) order = COMPARE(b->growth.trend == TREND_RISING, a->growth.trend == TREND_RISING);
    if (!order) order = COMPARE(a->owner, b->owner);
    if (!order) order = COMPARE(weight(b), weight(a));
    if (!order) order = COMPARE(b->amount.count, a->amount.count);
    return order ? order : COMPARE(a->key, b->key);
}

void report_sort(struct report *report) {
    ARRAY_SORT(report->findings, worst_first);
    report->finding_by_key = (struct map){0};
    ARRAY_EACH(finding, report->findings)
        *map_at(&report->arena, &report->finding_by_key, finding->key) =
            (uint64_t)LINK_TO(report->findings, finding);
    /* A failed release is shown under its leak, so without that it must stand alone. */
    ARRAY_EACH(finding, report->findings) {
        const struct finding *leak = finding->leak_key ? report_find(report, finding->leak_key) : NULL;
        if (!leak || leak->verdict != VERDICT_LEAK) finding->leak_key = 0;
    }
}

static size_t count_ranks(const struct report *report) {
    SCRATCH_ARENA(scratch);
    struct map ranks = {0};
    ARRAY_EACH(process, report->processes)
        if (process->rank >= 0) *map_at(&scratch, &ranks, (uint64_t)process->rank + 1) = true;
    return ranks.count;
}

void report_finish(struct report *report) {
    report->rank_count = count_ranks(report);
    helpers_set_aside(report);
    ARRAY_EACH(process, report->processes)
        if (!process->is_aside && process->ending_gap)
            *ARRAY_ADD(&report->arena, process->gaps) = process->ending_gap;
    report_sort(report);
}

/* Many findings go into one sum, which must still have only one share for each process. */
static void add_to_sum(struct report *report, struct finding part, struct arena *scratch, struct map *links) {
    __typeof__(part.shares) shares = part.shares;
    part.shares.count = 0;
    report_add_finding(report, &part);
    struct finding *sum = ROW(report->findings, map_get(&report->finding_by_key, part.key));
    ARRAY_EACH(share, shares) {
        uint64_t process =
            hash_number(share->program_key, (uint64_t)share->pid << 32 | (uint32_t)share->rank);
        uint64_t *link = map_at(scratch, links, hash_number(process, part.key));
        if (!*link) {
            *ARRAY_ADD(&report->arena, sum->shares) = *share;
            *link = sum->shares.count;
            continue;
        }
        amount_add(&ROW(sum->shares, *link)->amount, share->amount);
    }
}

void report_sum_quiet(struct report *report) {
    SCRATCH_ARENA(scratch);
    struct map share_links = {0};
    __typeof__(report->findings) all = report->findings;
    memset(&report->findings, 0, sizeof report->findings);
    report->finding_by_key = (struct map){0};
    ARRAY_EACH(finding, all) {
        struct finding sum = *finding;
        if (sum.kind == KIND_HOST && sum.verdict == VERDICT_HELD && sum.state == STATE_REACHABLE &&
            sum.owner != OWNER_PROGRAM) {
            sum = (struct finding){.shares = sum.shares,
                                   .verdict = sum.verdict,
                                   .kind = sum.kind,
                                   .state = sum.state,
                                   .owner = sum.owner,
                                   .module = sum.module,
                                   .trigger = sum.trigger,
                                   .device = -1,
                                   .amount = sum.amount,
                                   .known = sum.known,
                                   .explanation =
                                       sum.known ? sum.explanation : "Still reachable, and not seen to grow.",
                                   .growth = {.trend = sum.growth.trend},
                                   .summed_sites = sum.summed_sites ? sum.summed_sites : 1,
                                   .is_aside = sum.is_aside};
            finding_identify(report, &sum);
            sum.key += 2ull * sum.is_aside;
        }
        add_to_sum(report, sum, &scratch, &share_links);
    }
    report_sort(report);
}

bool report_has_gap(const struct report *report) {
    ARRAY_EACH(process, report->processes)
        if (process->gaps.count) return true;
    return report->gaps.count;
}
