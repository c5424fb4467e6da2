#include "compare/cut_stacks.h"

void report_add_cut_stack_gaps(struct report *report) {
    bool is_cut[TOOL_COUNT] = {0};
    int64_t bytes[TOOL_COUNT] = {0};
    ARRAY_EACH(finding, report->findings) {
        const struct process_summary *process = report_process_of(report, finding);
        if (!process || finding->judgement.rule != RULE_CUT_STACK) continue;
        is_cut[process->tool] = true;
        bytes[process->tool] += finding_bytes(finding);
    }
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        if (is_cut[tool])
            *ARRAY_ADD(&report->arena, report->gaps) =
                (struct remark){.code = REMARK_LOG_CUT_STACKS, .figures = {bytes[tool], tool}};
}
