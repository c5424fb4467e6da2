/* Each earlier finding excuses one later one. Exact matches go first, and then those whose lines have moved,
 * so that a second leak in a function that already had one is still new. */
#include "compare/baseline.h"

#include "compare/remove.h"

static struct amount included_of(const struct finding *finding, enum kind kind) {
    ARRAY_EACH(included, finding->includes)
        if (included->kind == kind) return included->amount;
    return (struct amount){0};
}

/* What a leak holds is folded into it, and has no finding of its own to be new. The host blocks behind a GPU
 * resource are the driver's, and vary. */
static bool holds_a_new_kind(const struct finding *finding, const struct finding *old) {
    ARRAY_EACH(included, finding->includes)
        if ((kind_has(finding->facts.kind, KIND_HOST_MEMORY) ||
             !kind_has(included->kind, KIND_HOST_MEMORY)) &&
            !amount_size(included_of(old, included->kind)))
            return true;
    return false;
}

static bool is_worse(const struct finding *finding, const struct finding *old) {
    return finding->judgement.verdict < old->judgement.verdict ||
           (finding->judgement.verdict == VERDICT_LEAK && holds_a_new_kind(finding, old)) ||
           (finding->growth.trend == TREND_RISING &&
            (old->growth.trend == TREND_ONCE || old->growth.trend == TREND_BOUNDED));
}

static bool is_larger(const struct finding *finding, const struct finding *old) {
    ARRAY_EACH(included, finding->includes)
        if (amount_size(included->amount) > amount_size(included_of(old, included->kind))) return true;
    return finding->amount.bytes > old->amount.bytes || finding->amount.count > old->amount.count;
}

/* What is merely held stays in the report as context, unless Valgrind's flags could make it an error. */
static bool needs_excuse(const struct finding *finding) {
    return finding->judgement.verdict <= VERDICT_UPSTREAM || finding->facts.owner == OWNER_PROGRAM;
}

void baseline_apply(const struct report *before, struct report *report, const char *name) {
    SCRATCH_ARENA(scratch);
    bool *is_removed = ARENA_NEW(&scratch, bool, report->findings.count);
    bool *is_spent = ARENA_NEW(&scratch, bool, before->findings.count + 1);
    uint64_t *next_alike = ARENA_NEW(&scratch, uint64_t, before->findings.count + 1);
    struct map first_alike = {0};
    for (size_t link = before->findings.count; link; link--) {
        uint64_t *first = map_at(&scratch, &first_alike, ROW(before->findings, link)->loose_key);
        next_alike[link] = *first;
        *first = link;
    }
    int64_t larger = 0;
    for (int is_loose = 0; is_loose < 2; is_loose++) {
        for (size_t i = 0; i < report->findings.count; i++) {
            const struct finding *finding = &report->findings.items[i];
            for (uint64_t link = map_get(&first_alike, finding->loose_key);
                 link && !is_removed[i] && needs_excuse(finding); link = next_alike[link]) {
                const struct finding *old = ROW(before->findings, link);
                if (is_spent[link] || (!is_loose && old->key != finding->key) || is_worse(finding, old))
                    continue;
                is_spent[link] = is_removed[i] = true;
                larger += is_larger(finding, old);
            }
        }
    }
    struct removal removed = report_remove(report, is_removed);
    *ARRAY_ADD(&report->arena, report->notes) = (struct remark){
        .code = REMARK_BASELINE, .detail = name, .figures = {removed.findings, removed.faults, larger}};
}
