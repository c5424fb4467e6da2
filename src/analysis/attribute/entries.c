/* Says which findings make one entry. compare/entries.c adds them up, once processes have been merged. */
#include "analysis/attribute/attribution.h"

uint64_t entry_key_of(const struct site_view *view) {
    const struct origin *origin = &view->origin;
    if (view->group && view->group->is_crumb) return hash_text(0, "many lines");
    if (origin->line) return origin_line_key(origin);
    /* Own code with no frame of its own, such as a thread's last call, has only its stack to go by. */
    uint64_t key = hash_text(origin->caller, origin->module);
    for (size_t i = 0; origin->caller == CALLER_SELF && i < origin->stack.count; i++)
        key = hash_number(key, origin->stack.places[i].key);
    return key;
}

static bool is_adoptable(const struct finding *finding) {
    return finding->facts.caller == CALLER_NONE && !finding->facts.is_remainder &&
           !kind_has(finding->facts.kind, KIND_GPU_MEMORY);
}

/* The user's line first, then the GPU's memory, then the larger. */
static bool leads_better(const struct finding *finding, const struct finding *best) {
    int order = COMPARE(is_adoptable(best), is_adoptable(finding));
    if (!order)
        order = COMPARE(kind_has(finding->facts.kind, KIND_GPU_MEMORY),
                        kind_has(best->facts.kind, KIND_GPU_MEMORY));
    return order ? order > 0 : finding_bytes(finding) > finding_bytes(best);
}

void entries_adopt_lineless(struct attribution *attribution) {
    const struct finding *leader = NULL;
    ARRAY_EACH(link, attribution->findings) {
        const struct finding *finding = *link;
        if (!finding->facts.rises || finding->judgement.outcome == OUTCOME_CLEAR ||
            finding->facts.owner == OWNER_NVIDIA || finding->facts.is_remainder)
            continue;
        int order = leader ? COMPARE(finding->judgement.outcome, leader->judgement.outcome) : 1;
        if (order ? order > 0 : leads_better(finding, leader)) leader = finding;
    }
    if (!leader || !attribution->in_interpreter) return;
    ARRAY_EACH(finding, attribution->findings)
        if (is_adoptable(*finding) && ((*finding)->facts.rises || (*finding)->facts.may_rise))
            (*finding)->entry_key = leader->entry_key;
}
