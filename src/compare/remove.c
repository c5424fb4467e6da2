#include "compare/remove.h"

#include "compare/merge.h"

/* Returns what the total could not cover. */
static struct amount take(struct amount *total, struct amount amount) {
    struct amount taken = {amount.count < total->count ? amount.count : total->count,
                           amount.bytes < total->bytes ? amount.bytes : total->bytes};
    *total = (struct amount){total->count - taken.count, total->bytes - taken.bytes};
    return (struct amount){amount.count - taken.count, amount.bytes - taken.bytes};
}

static void take_in_state(struct amount *totals, enum state state, struct amount amount) {
    static const int columns[] = {[STATE_LOST] = REACH_LOST,
                                  [STATE_POSSIBLE] = REACH_POSSIBLE,
                                  [STATE_REACHABLE] = REACH_REACHABLE,
                                  [STATE_RECLAIMED] = TOTAL_RECLAIMED,
                                  [STATE_UNSCANNED] = TOTAL_UNSCANNED};
    if (state == STATE_RELEASED) return;
    struct amount rest = take(&totals[columns[state]], amount);
    if (state == STATE_LOST) take(&totals[REACH_INDIRECT], rest);
}

/* As in Valgrind, what is suppressed is not counted as lost. */
static void take_from_totals(struct report *report, const struct finding *finding) {
    if (report->is_diff || finding->facts.is_failed_release) return;
    take_in_state(report->totals[finding->facts.kind], finding->facts.state, finding->amount);
    ARRAY_EACH(included, finding->includes) {
        struct amount indirect = included->amount;
        for (int state = 0; state < STATE_COUNT; state++) {
            take_in_state(report->totals[included->kind], (enum state)state, included->by_state[state]);
            take(&indirect, included->by_state[state]);
        }
        take(&report->totals[included->kind][REACH_INDIRECT], indirect);
    }
}

struct removal report_remove(struct report *report, const bool *is_removed) {
    size_t kept = 0;
    int64_t removed = 0, blamed = 0;
    ARRAY_EACH(finding, report->findings) {
        if (!is_removed[finding - report->findings.items]) {
            report->findings.items[kept++] = *finding;
            continue;
        }
        removed++;
        blamed += finding->judgement.verdict <= VERDICT_GROWING;
        take_from_totals(report, finding);
    }
    report->findings.count = kept;
    report->suppressed_count += removed;
    report_sort(report);
    return (struct removal){removed, blamed};
}
