/* Sites are matched by their keys and then, since lines move between builds, by their loose keys. */
#include "analysis/findings.h"

static void subtract(struct amount *amount, struct amount other) {
    amount->count -= other.count;
    amount->bytes -= other.bytes;
}

/* What it held at the time of the capture. */
static struct amount open_amount(const struct finding *finding) {
    return finding->state == STATE_RELEASED && !finding->is_failed_release ? (struct amount){0}
                                                                           : finding->amount;
}

static void take_away(struct arena *arena, struct finding *after, struct finding *before) {
    subtract(&after->amount, before->amount);
    ARRAY_EACH(included, before->includes)
        finding_include(arena, after,
                        (struct included){included->kind,
                                          included->device,
                                          {-included->amount.count, -included->amount.bytes}});
    before->key = 0;
}

static bool has_changed(const struct finding *finding) {
    ARRAY_EACH(included, finding->includes)
        if (included->amount.bytes || included->amount.count) return true;
    return finding->amount.count || finding->amount.bytes;
}

static void rejudge(struct finding *finding) {
    bool grew = finding->amount.bytes > 0 || (finding->amount.bytes == 0 && finding->amount.count >= 0);
    if (!grew) {
        finding->verdict = VERDICT_HELD;
        finding->growth = (struct growth){0};
        finding->known = NULL;
        finding->explanation = "There is less of it than before.";
    }
}

void report_subtract(struct report *after, struct report *before) {
    SCRATCH_ARENA(scratch);
    ARRAY_EACH(finding, before->findings) finding->amount = open_amount(finding);
    struct map matched = {0}, by_loose_key = {0};
    ARRAY_EACH(finding, after->findings) {
        finding->amount = open_amount(finding);
        uint64_t link = map_get(&before->finding_by_key, finding->key);
        if (link) take_away(&after->arena, finding, ROW(before->findings, link));
        *map_at(&scratch, &matched, finding->key) = link;
    }
    /* Prefer one in the same state that has no partner yet; but any of the site's will do. */
    ARRAY_EACH(finding, after->findings) {
        uint64_t *any = map_at(&scratch, &by_loose_key, finding->loose_key);
        if (!*any) *any = (uint64_t)LINK_TO(after->findings, finding);
        if (!map_get(&matched, finding->key))
            *map_at(&scratch, &by_loose_key, hash_number(finding->loose_key, finding->state)) =
                (uint64_t)LINK_TO(after->findings, finding);
    }
    ARRAY_EACH(old, before->findings) {
        uint64_t link = map_get(&by_loose_key, hash_number(old->loose_key, old->state));
        if (!link) link = map_get(&by_loose_key, old->loose_key);
        if (!old->key) continue;
        struct finding *finding =
            link ? ROW(after->findings, link) : ARRAY_ADD(&after->arena, after->findings);
        if (!link) {
            *finding = *old;
            finding->amount = (struct amount){0};
            memset(&finding->includes, 0, sizeof finding->includes);
        }
        take_away(&after->arena, finding, old);
    }
    size_t kept = 0;
    ARRAY_EACH(finding, after->findings) {
        rejudge(finding);
        if (has_changed(finding)) after->findings.items[kept++] = *finding;
    }
    after->findings.count = kept;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        for (int column = 0; column < TOTAL_COUNT; column++)
            subtract(&after->totals[kind][column], before->totals[kind][column]);
    ARRAY_EACH(process, before->processes)
        ARRAY_EACH(gap, process->gaps)
            *ARRAY_ADD(&after->arena, after->gaps) =
                arena_format(&after->arena, "in the earlier capture, %s", *gap);
    after->is_diff = true;
    report_sort(after);
}
