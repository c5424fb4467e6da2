#include "analysis/analysis.h"

#include "analysis/attribute/attribution.h"
#include "analysis/attribute/summary.h"
#include "analysis/verdict/rules.h"

static void analyse_process(struct report *report, const struct capture *capture,
                            const struct process *process, enum role_in_run role, finding_taker *take) {
    SCRATCH_ARENA(scratch);
    struct attribution attribution;
    attribution_init(&attribution, report, process, role, relatives_of(capture, process), &scratch);
    summary_add(&attribution);
    attribution_settle(&attribution);
    ARRAY_EACH(finding, attribution.findings) (*finding)->judgement = rules_judge(&(*finding)->facts);
    entries_adopt(&attribution);
    ARRAY_EACH(finding, attribution.findings) take(report, *finding);
}

void analyse_capture(struct report *report, const struct capture *capture, finding_taker *take) {
    SCRATCH_ARENA(scratch);
    const enum role_in_run *roles = roles_of(&scratch, &report->options, capture);
    for (size_t i = 0; i < capture->processes.count; i++)
        analyse_process(report, capture, &capture->processes.items[i], roles[i], take);
}
