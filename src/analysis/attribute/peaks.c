/* What made the highest peak of a framework's tensors, and which peaks the program could have done without.
 */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"

static struct amount amount_of(const struct tally *tally) {
    return tally ? (struct amount){tally->count, tally->bytes} : (struct amount){0};
}

static bool is_array_without_pool(const struct site_view *view) {
    return view->site->kind == KIND_DEVICE && view->site->script_stack && view->origin.line &&
           !view->pool_role && view->origin.owner != OWNER_NVIDIA && !view->history->is_handed_on;
}

/* A framework that asks the driver for each array has no exact peak on record, so the highest sample serves.
 */
static void describe_by_samples(struct attribution *attribution, struct tensor_peak *peak) {
    const struct process *process = attribution->process;
    sample_array samples = timed_samples(attribution->scratch, process);
    struct level *sums = ARENA_NEW(attribution->scratch, struct level, samples.count + 1);
    EACH_VIEW(view, attribution)
    if (is_array_without_pool(view))
        history_add_levels(process, view->history, samples.items, samples.count, sums);
    size_t highest = 0;
    for (size_t i = 1; i < samples.count; i++)
        if (sums[i].bytes > sums[highest].bytes) highest = i;
    if (sums[highest].bytes < MATTERING_BYTES) return;
    peak->bytes = (int64_t)sums[highest].bytes;
    peak->seconds = seconds_of(samples.items[highest]->time_ns - process->start_ns);
    struct map rows = {0};
    EACH_VIEW(view, attribution) {
        struct level level = {0};
        if (is_array_without_pool(view))
            history_add_levels(process, view->history, &samples.items[highest], 1, &level);
        if (level.bytes > 0)
            holders_add(attribution, &peak->holders, &rows, view, view->variable,
                        (struct amount){(int64_t)level.count, (int64_t)level.bytes});
    }
    holders_sort(peak->holders);
}

void peaks_describe(struct attribution *attribution, struct tensor_peak *peak) {
    if (!attribution->process->peak_bytes) return describe_by_samples(attribution, peak);
    struct map rows = {0};
    peak->bytes = attribution->process->peak_bytes;
    peak->seconds = seconds_of(attribution->process->peak_ns - attribution->process->start_ns);
    EACH_VIEW(view, attribution)
    if (view->tallies[TALLY_PEAK])
        holders_add(attribution, &peak->holders, &rows, view, view->variable,
                    amount_of(view->tallies[TALLY_PEAK]));
    holders_sort(peak->holders);
}

/* A model that is dropped once is no habit. And what a variable keeps would be there without any cycle. */
static struct amount avoidable_amount(const struct site_view *view, enum peak_cause cause) {
    const struct tally *collected = view->tallies[TALLY_COLLECTED];
    if (cause == PEAK_OF_CYCLES) {
        bool is_kept = variable_is_named(view->variable) && !view->variable->texts[PATH_CYCLE] && collected &&
                       (double)view->seen_bytes >= FREED_SHARE * (double)collected->bytes;
        return amount_of(collected && collected->occasions > 1 && !is_kept ? collected : NULL);
    }
    struct amount at_peak = amount_of(view->tallies[TALLY_PEAK]);
    bool was_dropped = view->tallies[TALLY_UNUSED_GRAPH] &&
                       (double)view->history->at_shutdown.bytes < FREED_SHARE * (double)at_peak.bytes;
    return was_dropped ? at_peak : (struct amount){0};
}

void peaks_find_avoidable(struct attribution *attribution) {
    for (enum peak_cause cause = PEAK_OF_CYCLES; cause <= PEAK_OF_GRAPHS; cause++) {
        int64_t bytes = 0;
        EACH_VIEW(view, attribution) bytes += view->peak_cause ? 0 : avoidable_amount(view, cause).bytes;
        if (bytes < SURPRISING_BYTES ||
            (double)bytes < AVOIDABLE_SHARE * (double)attribution->process->peak_bytes)
            continue;
        EACH_VIEW(view, attribution) {
            struct amount amount = avoidable_amount(view, cause);
            if (view->peak_cause || !amount.bytes ||
                (amount.bytes < MATTERING_BYTES && !variable_is_named(view->variable)))
                continue;
            view->peak_cause = cause;
            struct finding **past = &view->findings[STATE_RELEASED];
            if (!*past) *past = results_new_finding(attribution, view, STATE_RELEASED);
            (*past)->amount = amount;
            (*past)->facts.peak_cause = cause;
            /* What is left of a pile has no share in its rise, and the peak has no rate. */
            for (int state = 0; state < STATE_COUNT; state++)
                if (view->findings[state])
                    view->findings[state]->growth = (struct growth){.trend = TREND_BOUNDED};
        }
    }
}
