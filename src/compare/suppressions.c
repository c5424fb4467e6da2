#include "compare/suppressions.h"

#include "compare/remove.h"

static bool is_in_scope(const struct rule *rule, const struct finding *finding) {
    if (rule->scope == SCOPE_ANY) return true;
    if (finding->facts.is_failed_release) return rule->scope == SCOPE_MISUSE;
    switch (rule->scope) {
    case SCOPE_IMPORTED: return finding->facts.kind == KIND_HOST;
    case SCOPE_GPU: return kind_is_cudas(finding->facts.kind);
    default: return rule->scope == SCOPE_KIND && rule->kind == finding->facts.kind;
    }
}

static bool holds_gpu_resources(const struct finding *finding) {
    ARRAY_EACH(included, finding->includes)
        if (kind_is_cudas(included->kind)) return true;
    return false;
}

void rules_apply(rule_array rules, struct report *report) {
    struct arena *arena = &report->arena;
    bool *is_removed = ARENA_NEW(arena, bool, report->findings.count);
    int64_t spared = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        const struct finding *finding = &report->findings.items[i];
        bool is_spared = false;
        ARRAY_EACH(rule, rules) {
            if ((is_removed[i] && rule->is_used) || !is_in_scope(rule, finding) ||
                !(rule->states >> finding->facts.state & 1) || !rule_matches_stack(rule, finding))
                continue;
            rule->is_used = true;
            /* Whoever wrote it for a host tool never saw the GPU leak that is folded into this block. */
            *(rule->scope == SCOPE_IMPORTED && holds_gpu_resources(finding) ? &is_spared : &is_removed[i]) =
                true;
        }
        spared += is_spared && !is_removed[i];
    }
    ARRAY_EACH(rule, rules)
        if (!rule->is_used) *ARRAY_ADD(arena, report->unused_rules) = arena_copy(arena, rule->label);
    struct removal removed = report_remove(report, is_removed);
    *ARRAY_ADD(arena, report->notes) =
        (struct remark){.code = REMARK_SUPPRESSED,
                        .figures = {removed.findings, removed.faults, (int64_t)report->unused_rules.count,
                                    (int64_t)rules.count}};
    if (spared)
        *ARRAY_ADD(arena, report->notes) =
            (struct remark){.code = REMARK_SUPPRESSION_SPARED, .figures = {spared}};
}
