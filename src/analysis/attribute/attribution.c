#include "analysis/attribute/attribution.h"

#include "analysis/measure/figures.h"

/* The driver maps pinned and managed memory itself, and asks the kernel for what it allocates. Only the
 * reserve of a pool that the program made is anybody's besides. */
static bool is_left_out(const struct attribution *attribution, const struct site *site) {
    int64_t under = site->under ? ROW(attribution->process->sites, site->under)->kind : KIND_HOST;
    if (site->kind == KIND_MMAP) return under == KIND_PINNED || under == KIND_MANAGED;
    if (!kind_has((enum kind)site->kind, KIND_REQUESTED)) return false;
    return attribution->requests.source != GPU_FROM_REQUESTS ||
           (site->kind == KIND_BACKING && under != KIND_POOL);
}

void attribution_init(struct attribution *attribution, struct report *report, const struct process *process,
                      enum role_in_run role, struct relatives relatives, struct arena *scratch) {
    *attribution =
        (struct attribution){.report = report,
                             .process = process,
                             .role = role,
                             .in_interpreter = process_is_interpreter(process),
                             .is_sampled = process_is_sampled(process),
                             .relatives = relatives,
                             .scratch = scratch,
                             .stretches = clock_stretches(scratch, process, relatives.last_worker_ns),
                             .cards = headroom_of_cards(scratch, process),
                             .views = ARENA_NEW(scratch, struct site_view, process->sites.count + 1)};
    origins_init(&attribution->origins, report, process, role >= RUN_NAMED, scratch);
    const struct site_history *histories = histories_of(scratch, process);
    attribution->requests = requests_check(scratch, process, histories);
    EACH_VIEW(view, attribution) {
        view->history = &histories[view - attribution->views];
        view->site = view->history->site;
        view->origin = origin_of_site(&attribution->origins, view->site);
        view->known = known_pattern_of(process, view->site, &view->origin);
        view->is_left_out = is_left_out(attribution, view->site);
        view->is_estimate = attribution->is_sampled && view->site->kind == KIND_HOST &&
                            history_is_of_small_blocks(view->history);
        view->pool_role = pool_role_of(view->site, &view->origin);
    }
    variables_settle(attribution);
    turnover_measure(attribution);
    /* Only NVML knows how full the card was before. */
    if (attribution->is_attached && memory_figures_of(process, true).measured_bytes < 0)
        attribution->cards.count = 0;
}

void attribution_add(struct attribution *attribution, struct finding *finding) {
    const struct process *process = attribution->process;
    finding->is_aside = attribution->role == RUN_HELPER;
    report_identify(attribution->report, finding);
    *ARRAY_ADD(attribution->scratch, finding->shares) =
        (struct share){.pid = (int)process->pid,
                       .rank = (int)process->rank,
                       .process = attribution->report->processes.count - 1,
                       .amount = finding->amount};
    *ARRAY_ADD(attribution->scratch, attribution->findings) = finding;
}

void attribution_settle(struct attribution *attribution) {
    losses_settle(attribution);
    groups_settle(attribution);
    results_add(attribution);
    fold_into_handles(attribution);
    pools_settle(attribution);
    peaks_find_avoidable(attribution);
    EACH_VIEW(view, attribution)
    for (int state = 0; state < STATE_COUNT; state++)
        if (view->findings[state]) facts_settle(attribution, view, view->findings[state]);
    failed_releases_add(attribution);
    remainders_add(attribution, ROW(attribution->report->processes, attribution->report->processes.count));
}
