#include "compare/merge.h"

#include <math.h>

#include "analysis/analysis.h"
#include "base/keys.h"
#include "compare/entries.h"

static void add_share(struct arena *arena, struct finding *finding, struct share share) {
    struct share *last = finding->shares.count ? ROW(finding->shares, finding->shares.count) : NULL;
    if (last && last->process == share.process)
        amount_add(&last->amount, share.amount);
    else
        *ARRAY_ADD(arena, finding->shares) = share;
}

static int by_judgement(const struct finding *a, const struct finding *b) {
    int order = COMPARE(a->is_aside, b->is_aside);
    if (!order) order = COMPARE(b->judgement.outcome, a->judgement.outcome);
    return order ? order : COMPARE(a->judgement.verdict, b->judgement.verdict);
}

/* The worse of the two speaks for both. */
static void take_over(struct arena *arena, struct finding *sum, const struct finding *finding) {
    struct finding old = *sum;
    *sum = *finding;
    memset(&sum->curve, 0, sizeof sum->curve);
    memset(&sum->held_by.steps, 0, sizeof sum->held_by.steps);
    ARRAY_EACH(point, finding->curve) *ARRAY_ADD(arena, sum->curve) = *point;
    ARRAY_EACH(step, finding->held_by.steps) *ARRAY_ADD(arena, sum->held_by.steps) = *step;
    sum->shares = old.shares;
    sum->includes = old.includes;
}

static struct amount curve_at(const struct finding *finding, double seconds) {
    struct amount amount = {0};
    ARRAY_EACH(point, finding->curve)
        if (point->seconds <= seconds) amount = point->amount;
    return amount;
}

static void add_curves(struct arena *arena, struct finding *sum, const struct finding *a,
                       const struct finding *b) {
    memset(&sum->curve, 0, sizeof sum->curve);
    for (size_t i = 0, j = 0; i < a->curve.count || j < b->curve.count;) {
        double in_a = i < a->curve.count ? a->curve.items[i].seconds : INFINITY,
               in_b = j < b->curve.count ? b->curve.items[j].seconds : INFINITY;
        struct curve_point point = {fmin(in_a, in_b), curve_at(a, fmin(in_a, in_b))};
        amount_add(&point.amount, curve_at(b, point.seconds));
        *ARRAY_ADD(arena, sum->curve) = point;
        i += in_a <= in_b;
        j += in_b <= in_a;
    }
}

/* A rate is one process's: the largest. Within a process, the rates of merged sites add up. */
static void merge(struct arena *arena, struct finding *sum, const struct finding *finding) {
    struct finding old = *sum;
    if (!old.key || by_judgement(finding, sum) < 0) take_over(arena, sum, finding);
    sum->amount = old.amount;
    amount_add(&sum->amount, finding->amount);
    sum->summed_sites = old.summed_sites + finding->summed_sites;
    if (old.key && old.device != finding->device) sum->device = -1;
    sum->pool_in_use_bytes = old.pool_in_use_bytes + finding->pool_in_use_bytes;
    sum->thread_exited = old.thread_exited || finding->thread_exited;
    bool is_same_process = old.shares.count && finding->shares.count &&
                           ROW(old.shares, old.shares.count)->process == finding->shares.items->process;
    if (is_same_process && old.shares.count == 1 && finding->growth.cycle && old.growth.cycle)
        add_curves(arena, sum, &old, finding);
    sum->last_growth = is_same_process ? old.last_growth : finding->growth;
    if (is_same_process) growth_add(&sum->last_growth, &finding->growth);
    bool is_faster = !old.key || growth_is_faster(&sum->last_growth, &old.growth);
    sum->growth = is_faster ? sum->last_growth : old.growth;
    if (is_faster && !is_same_process)
        ARRAY_EACH(included, sum->includes) included->rate = (struct rate){0};
    ARRAY_EACH(share, finding->shares) add_share(arena, sum, *share);
    ARRAY_EACH(included, finding->includes) {
        struct included part = *included;
        if (!is_faster) part.rate = (struct rate){0};
        finding_include(arena, sum, part);
    }
}

/* Returns the sum that it went into. */
static struct finding *merge_into_report(struct report *report, const struct finding *finding) {
    uint64_t *link = map_at(&report->arena, &report->finding_by_key, finding->key);
    if (!*link) {
        ARRAY_ADD(&report->arena, report->findings);
        *link = report->findings.count;
    }
    struct finding *sum = ROW(report->findings, *link);
    merge(&report->arena, sum, finding);
    return sum;
}

static void add_finding(struct report *report, const struct finding *finding) {
    merge_into_report(report, finding);
}

void report_add_capture(struct report *report, const struct capture *capture) {
    analyse_capture(report, capture, add_finding);
}

static int worst_first(const void *left, const void *right) {
    const struct finding *a = left, *b = right;
    int order = by_judgement(a, b);
    if (!order) order = COMPARE(b->growth.trend == TREND_RISING, a->growth.trend == TREND_RISING);
    if (!order) order = COMPARE(a->facts.owner, b->facts.owner);
    if (!order) order = COMPARE(finding_bytes(b), finding_bytes(a));
    if (!order) order = COMPARE(b->amount.count, a->amount.count);
    return order ? order : COMPARE(a->key, b->key);
}

void report_sort(struct report *report) {
    ARRAY_SORT(report->findings, worst_first);
    report->finding_by_key = (struct map){0};
    ARRAY_EACH(finding, report->findings)
        *map_at(&report->arena, &report->finding_by_key, finding->key) =
            (uint64_t)LINK_TO(report->findings, finding);
    /* A failed release is told under its leak, so without that it must stand alone. */
    ARRAY_EACH(finding, report->findings) {
        const struct finding *leak =
            finding->failure.leak_key ? report_find(report, finding->failure.leak_key) : NULL;
        if (!leak || leak->judgement.verdict != VERDICT_LEAK) finding->failure.leak_key = 0;
    }
    entries_make(report);
}

void report_finish(struct report *report) {
    SCRATCH_ARENA(scratch);
    struct map ranks = {0};
    ARRAY_EACH(process, report->processes)
        if (process->rank >= 0) *map_at(&scratch, &ranks, (uint64_t)process->rank + 1) = true;
    report->rank_count = ranks.count;
    report_sort(report);
}

/* Many findings go into one sum, which must still have only one share for each process. */
static void add_to_sum(struct report *report, struct finding part, struct arena *scratch, struct map *links) {
    __typeof__(part.shares) shares = part.shares;
    part.shares.count = 0;
    struct finding *sum = merge_into_report(report, &part);
    ARRAY_EACH(share, shares) {
        uint64_t *link =
            map_at(scratch, links, (uint64_t)LINK_TO(report->findings, sum) << 32 | share->process);
        if (*link) {
            amount_add(&ROW(sum->shares, *link)->amount, share->amount);
            continue;
        }
        *ARRAY_ADD(&report->arena, sum->shares) = *share;
        *link = sum->shares.count;
    }
}

static bool is_quiet(const struct finding *finding) {
    const struct facts *facts = &finding->facts;
    return facts->kind == KIND_HOST && facts->state == STATE_REACHABLE && facts->owner != OWNER_PROGRAM &&
           finding->judgement.verdict == VERDICT_HELD && !finding->entry_id;
}

static struct finding as_sum(struct report *report, const struct finding *finding) {
    bool is_nvidias = finding->facts.owner == OWNER_NVIDIA;
    struct finding sum = {
        .entry_key = identity_with_text(0, finding->module),
        .shares = finding->shares,
        .facts = {.kind = KIND_HOST, .state = STATE_REACHABLE, .owner = finding->facts.owner, .is_sum = true},
        .judgement = {.rule = is_nvidias ? RULE_NVIDIA_STATE : RULE_IN_USE,
                      .verdict = VERDICT_HELD,
                      .known = is_nvidias ? KNOWN_NVIDIA_STATE : KNOWN_NONE},
        .module = finding->module,
        .trigger = finding->trigger,
        .device = -1,
        .amount = finding->amount,
        .growth = {.trend = finding->growth.cycle ? TREND_UNKNOWN : finding->growth.trend},
        .summed_sites = finding->summed_sites ? finding->summed_sites : 1,
        .is_aside = finding->is_aside};
    report_identify(report, &sum);
    if (sum.is_aside) sum.key = identity_with_text(sum.key, "aside");
    return sum;
}

void report_sum_quiet(struct report *report) {
    SCRATCH_ARENA(scratch);
    struct map share_links = {0};
    finding_array all = report->findings;
    report->findings = (finding_array){0};
    report->finding_by_key = (struct map){0};
    ARRAY_EACH(finding, all)
        add_to_sum(report, is_quiet(finding) ? as_sum(report, finding) : *finding, &scratch, &share_links);
    report_sort(report);
}
