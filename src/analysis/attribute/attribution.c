#include "analysis/attribute/attribution.h"

void attribution_init(struct attribution *attribution, struct report *report, const struct process *process,
                      enum role_in_run role, struct arena *scratch) {
    *attribution =
        (struct attribution){.report = report,
                             .process = process,
                             .role = role,
                             .in_interpreter = process_is_interpreter(process),
                             .scratch = scratch,
                             .stretches = clock_stretches(scratch, process),
                             .cards = headroom_of_cards(scratch, process),
                             .views = ARENA_NEW(scratch, struct site_view, process->sites.count + 1)};
    origins_init(&attribution->origins, report, process, role >= RUN_NAMED, scratch);
    const struct site_history *histories = histories_of(scratch, process);
    EACH_VIEW(view, attribution) {
        view->history = &histories[view - attribution->views];
        view->site = view->history->site;
        view->origin = origin_of_site(&attribution->origins, view->site);
        view->known = known_pattern_of(process, view->site, &view->origin);
    }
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
    EACH_VIEW(view, attribution)
    for (int state = 0; state < STATE_COUNT; state++)
        if (view->findings[state]) facts_settle(attribution, view, view->findings[state]);
    failed_releases_add(attribution);
}
