/* Subtracts each earlier finding from its later partner. A partner has the same lines, unless an edit has
 * moved them; only then is it sought by its functions alone. */
#include "compare/diff.h"

#include <math.h>

#include "compare/estimates.h"
#include "compare/merge.h"

struct pairing {
    struct report *after, *before; /* An earlier finding's key is 0 once it has been subtracted. */
    struct arena *scratch;
    bool *has_partner; /* By the later finding's link. */
    struct map moved;  /* By loose key. */
};

typedef uint64_t key_function(const struct pairing *pairing, const struct finding *finding);

static void subtract(struct amount *amount, struct amount other) {
    amount->count -= other.count;
    amount->bytes -= other.bytes;
}

static bool is_gone(const struct finding *finding) {
    return finding->facts.state == STATE_RELEASED && !finding->facts.is_failed_release;
}

/* What it held at the time of the capture, or at its peak if it rose until it was freed. */
static struct amount compared_amount(const struct finding *finding) {
    return is_gone(finding) && finding->growth.trend != TREND_RISING ? (struct amount){0} : finding->amount;
}

static void keep_compared_amounts(struct report *report) {
    bool is_running = false;
    ARRAY_EACH(process, report->processes) is_running |= process->ending == END_RUNNING;
    ARRAY_EACH(finding, report->findings) {
        struct amount amount = compared_amount(finding);
        double share = is_running && finding->judgement.outcome == OUTCOME_CLEAR
                           ? report_running_share(report, finding)
                           : 1;
        finding->amount =
            (struct amount){llround((double)amount.count * share), llround((double)amount.bytes * share)};
    }
}

static void take_away(struct arena *arena, struct finding *after, struct finding *before) {
    after->is_estimate |= before->is_estimate;
    subtract(&after->amount, before->amount);
    after->pool_in_use_bytes -= before->pool_in_use_bytes;
    ARRAY_EACH(included, before->includes)
        finding_include(arena, after,
                        (struct included){.kind = included->kind,
                                          .device = included->device,
                                          .amount = {-included->amount.count, -included->amount.bytes}});
    before->key = 0;
}

/* The same in every state. */
static uint64_t lines_key(const struct finding *finding) {
    return stack_key(stack_key(finding->loose_key, finding->stack, true), finding->failure.allocation_stack,
                     true);
}

/* 0 if some frame, such as a script's, could have changed unnoticed. */
static uint64_t builds_key(const struct finding *finding) {
    uint64_t builds = 0;
    for (size_t i = 0; i < finding->stack.count; i++) {
        const char *build_id = finding->stack.places[i].build_id;
        if (!build_id || !*build_id) return 0;
        builds = identity_with_text(builds, build_id);
    }
    return IDENTITY_WITH(finding->loose_key, builds);
}

static bool is_same_run(const struct report *after, const struct report *before) {
    const struct process_summary *a = after->processes.items, *b = before->processes.items;
    return a && b && a->pid == b->pid && a->start_seconds == b->start_seconds && text_is(a->host, b->host);
}

/* Lines have moved if the code may differ, and each side has a site in those functions that the other lacks.
 */
static void find_moved(struct pairing *pairing) {
    struct map earlier_lines = {0}, later_lines = {0}, later_builds = {0}, has_new_site = {0};
    struct arena *scratch = pairing->scratch;
    ARRAY_EACH(old, pairing->before->findings) *map_at(scratch, &earlier_lines, lines_key(old)) = true;
    ARRAY_EACH(finding, pairing->after->findings) {
        uint64_t lines = lines_key(finding), builds = builds_key(finding);
        *map_at(scratch, &later_lines, lines) = true;
        if (builds) *map_at(scratch, &later_builds, builds) = true;
        if (!map_get(&earlier_lines, lines)) *map_at(scratch, &has_new_site, finding->loose_key) = true;
    }
    ARRAY_EACH(old, pairing->before->findings) {
        uint64_t builds = builds_key(old);
        if (map_get(&has_new_site, old->loose_key) && !map_get(&later_lines, lines_key(old)) &&
            !(builds && map_get(&later_builds, builds)))
            *map_at(scratch, &pairing->moved, old->loose_key) = true;
    }
}

static uint64_t by_site(const struct pairing *pairing, const struct finding *finding) {
    return map_get(&pairing->moved, finding->loose_key) ? finding->loose_key : lines_key(finding);
}

static uint64_t by_site_and_state(const struct pairing *pairing, const struct finding *finding) {
    return IDENTITY_WITH(by_site(pairing, finding), finding->facts.state);
}

static uint64_t by_site_state_and_size(const struct pairing *pairing, const struct finding *finding) {
    return IDENTITY_WITH(by_site_and_state(pairing, finding), (uint64_t)finding->amount.bytes,
                         (uint64_t)finding->amount.count);
}

/* One to one, and the worst with the worst. */
static void pair(struct pairing *pairing, key_function *key_of) {
    SCRATCH_ARENA(scratch);
    struct report *after = pairing->after;
    struct map first_alike = {0};
    uint64_t *next_alike = ARENA_NEW(&scratch, uint64_t, after->findings.count + 1);
    for (size_t link = after->findings.count; link; link--) {
        if (pairing->has_partner[link]) continue;
        uint64_t *first = map_at(&scratch, &first_alike, key_of(pairing, ROW(after->findings, link)));
        next_alike[link] = *first;
        *first = link;
    }
    ARRAY_EACH(old, pairing->before->findings) {
        uint64_t *first = old->key ? map_at(&scratch, &first_alike, key_of(pairing, old)) : NULL;
        if (!first || !*first) continue;
        pairing->has_partner[*first] = true;
        take_away(&after->arena, ROW(after->findings, *first), old);
        *first = next_alike[*first];
    }
}

/* What has changed its state comes off another part of its site. But only a leak can make a leak smaller. */
static void subtract_the_rest(struct pairing *pairing) {
    struct report *after = pairing->after;
    struct map leaks = {0}, others = {0};
    for (size_t link = after->findings.count; link; link--) {
        const struct finding *finding = ROW(after->findings, link);
        *map_at(pairing->scratch, finding->judgement.verdict == VERDICT_LEAK ? &leaks : &others,
                by_site(pairing, finding)) = link;
    }
    ARRAY_EACH(old, pairing->before->findings) {
        /* A peak is comparable only with another peak. */
        if (!old->key || is_gone(old)) continue;
        uint64_t site = by_site(pairing, old),
                 link = old->judgement.verdict == VERDICT_LEAK ? map_get(&leaks, site) : 0;
        if (!link) link = map_get(&others, site);
        struct finding *finding =
            link ? ROW(after->findings, link) : ARRAY_ADD(&after->arena, after->findings);
        if (!link) {
            *finding = *old;
            finding->amount = (struct amount){0};
            finding->pool_in_use_bytes = 0;
            memset(&finding->includes, 0, sizeof finding->includes);
        }
        take_away(&after->arena, finding, old);
    }
}

static bool has_changed(const struct finding *finding) {
    ARRAY_EACH(included, finding->includes)
        if (included->amount.bytes || included->amount.count) return true;
    return finding->amount.count || finding->amount.bytes || finding->pool_in_use_bytes;
}

static void rejudge(struct finding *finding) {
    /* A pool's idle part says nothing alone, and what is in use is listed piece by piece. */
    if (finding_has_grown(finding) || finding_is_pool(finding)) return;
    finding->judgement = (struct judgement){.rule = RULE_SHRANK, .verdict = VERDICT_HELD};
    finding->growth = (struct growth){0};
}

static void inherit_gaps(struct report *after, remark_array gaps) {
    ARRAY_EACH(gap, gaps) {
        struct remark *copy = ARRAY_ADD(&after->arena, after->gaps);
        *copy = *gap;
        copy->is_of_earlier_capture = true;
    }
}

void report_subtract(struct report *after, struct report *before) {
    SCRATCH_ARENA(scratch);
    struct pairing pairing = {.after = after,
                              .before = before,
                              .scratch = &scratch,
                              .has_partner = ARENA_NEW(&scratch, bool, after->findings.count + 1)};
    keep_compared_amounts(before);
    keep_compared_amounts(after);
    size_t later_count = after->findings.count;
    int64_t *later_bytes = ARENA_NEW(&scratch, int64_t, later_count);
    for (size_t i = 0; i < later_count; i++) later_bytes[i] = after->findings.items[i].amount.bytes;
    if (!is_same_run(after, before)) find_moved(&pairing);
    pair(&pairing, by_site_state_and_size);
    pair(&pairing, by_site_and_state);
    subtract_the_rest(&pairing);
    estimates_drop_noise(after, later_bytes, later_count);
    size_t kept = 0;
    ARRAY_EACH(finding, after->findings) {
        rejudge(finding);
        if (has_changed(finding)) after->findings.items[kept++] = *finding;
    }
    after->findings.count = kept;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        for (int column = 0; column < TOTAL_COUNT; column++)
            subtract(&after->totals[kind][column], before->totals[kind][column]);
    inherit_gaps(after, before->gaps);
    ARRAY_EACH(process, before->processes) inherit_gaps(after, process->gaps);
    after->is_diff = true;
    after->is_sampled |= before->is_sampled;
    report_sort(after);
}
