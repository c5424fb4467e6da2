/* Says which findings make one entry. compare/entries.c adds them up, once processes have been merged. */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"

uint64_t entry_key_of(const struct site_view *view) {
    const struct origin *origin = &view->origin;
    if (view->group && view->group->is_crumb) return identity_with_text(0, "many lines");
    if (origin->line) return origin_line_key(origin);
    /* Own code with no frame of its own, such as a thread's last call, has only its stack to go by. */
    uint64_t key = IDENTITY_WITH(identity_with_text(0, origin->module), origin->caller);
    return origin->caller == CALLER_SELF ? stack_key(key, origin->stack, true) : key;
}

static bool is_adoptable(const struct finding *finding) {
    return finding->facts.caller == CALLER_NONE && !variable_is_named(finding->variable) &&
           !finding->facts.is_remainder && !kind_has(finding->facts.kind, KIND_GPU_MEMORY);
}

/* The user's line first, then the GPU's memory, then the larger. */
static bool leads_better(const struct finding *finding, const struct finding *best) {
    int order = COMPARE(is_adoptable(best), is_adoptable(finding));
    if (!order)
        order = COMPARE(kind_has(finding->facts.kind, KIND_GPU_MEMORY),
                        kind_has(best->facts.kind, KIND_GPU_MEMORY));
    return order ? order > 0 : finding_bytes(finding) > finding_bytes(best);
}

static bool is_called_from(const struct finding *finding, const struct place *line) {
    for (size_t i = 0; line && i < finding->stack.count; i++)
        if (finding->stack.places[i].key == line->key) return true;
    return false;
}

/* A framework that traces a function of the user's keeps a little at each of its lines. */
static void adopt_beneath(struct attribution *attribution, const struct finding *leader) {
    const struct place *line = stack_users_place(leader->stack);
    struct map bytes_by_entry = {0};
    ARRAY_EACH(link, attribution->findings) {
        const struct facts *facts = &(*link)->facts;
        if (!facts->rises) continue;
        bool is_traced = facts->caller == CALLER_SCRIPT && !variable_is_named((*link)->variable) &&
                         is_called_from(*link, line);
        uint64_t *bytes = map_at(attribution->scratch, &bytes_by_entry, (*link)->entry_key);
        if (is_traced && facts->kind == KIND_HOST)
            *bytes += (uint64_t)finding_bytes(*link);
        else if (!is_traced || facts->rise_matters)
            *bytes += MATTERING_BYTES;
    }
    ARRAY_EACH(link, attribution->findings)
        if ((*link)->facts.rises && map_get(&bytes_by_entry, (*link)->entry_key) < MATTERING_BYTES)
            (*link)->entry_key = leader->entry_key;
}

/* Descriptors are counted at samples, so more may have been opened after the last. If most of them came
 * between two samples, nothing says how many more. */
static int64_t most_open_at_end(const struct finding *descriptors) {
    size_t points = descriptors->curve.count;
    int64_t counted = descriptors->amount.count,
            last_step = counted - (points > 1 ? descriptors->curve.items[points - 2].amount.count : 0);
    return last_step > counted / 2 ? INT32_MAX : counted + (last_step > 0 ? last_step : 0);
}

/* A leak of as many things as there are descriptors has those open. */
static void adopt_descriptors(struct attribution *attribution, struct finding *descriptors) {
    int64_t least = descriptors->amount.count, most = most_open_at_end(descriptors);
    ARRAY_EACH(link, attribution->findings) {
        int64_t count = (*link)->amount.count;
        if ((*link)->judgement.outcome == OUTCOME_FAULT && count >= REMAINDER_DESCRIPTORS &&
            count > least - REMAINDER_DESCRIPTORS && count < most + REMAINDER_DESCRIPTORS)
            descriptors->entry_key = (*link)->entry_key;
    }
}

static bool piles_up(const struct finding *finding) {
    return finding->facts.rises || finding->facts.may_rise || finding->facts.peak_cause;
}

/* What a line piles up with no variable of its own goes with the largest pile there that has one. */
static void join_by_variable(struct attribution *attribution) {
    struct map largest = {0};
    ARRAY_EACH(link, attribution->findings) {
        if (!piles_up(*link) || !variable_is_named((*link)->variable) || (*link)->facts.caller == CALLER_NONE)
            continue;
        uint64_t *best = map_at(attribution->scratch, &largest, (*link)->entry_key);
        if (!*best || finding_bytes(*link) > finding_bytes((const struct finding *)(uintptr_t)*best))
            *best = (uintptr_t)*link;
    }
    ARRAY_EACH(link, attribution->findings) {
        struct finding *finding = *link;
        const struct finding *named =
            piles_up(finding) && variable_is_named(finding->variable)
                ? finding
                : (const struct finding *)(uintptr_t)map_get(&largest, finding->entry_key);
        if (named) finding->entry_key = variable_key(named->variable);
    }
}

static bool is_pile_of_objects(const struct finding *finding) {
    return finding->facts.kind == KIND_OBJECT && finding->facts.rises;
}

/* Python reuses dead dicts, lists and tuples without its allocator. So a pile has some that were first made
 * by lines whose objects are all temporary, and too few of them are samples for a look to be sure to meet
 * one. */
static void adopt_reused_objects(struct attribution *attribution) {
    const struct finding *largest = NULL;
    ARRAY_EACH(link, attribution->findings)
        if (is_pile_of_objects(*link) && (!largest || finding_bytes(*link) > finding_bytes(largest)))
            largest = *link;
    if (!largest || !variable_is_named(largest->variable)) return;
    ARRAY_EACH(link, attribution->findings) {
        struct finding *finding = *link;
        int64_t bytes = finding_bytes(finding),
                held_bytes = variable_is_named(finding->variable) ? finding->variable->bytes : 0;
        if (is_pile_of_objects(finding) && held_bytes < bytes - held_bytes && held_bytes < MATTERING_BYTES &&
            (double)bytes < MINOR_PART_SHARE * (double)finding_bytes(largest))
            finding->entry_key = largest->entry_key;
    }
}

void entries_adopt(struct attribution *attribution) {
    join_by_variable(attribution);
    adopt_reused_objects(attribution);
    ARRAY_EACH(finding, attribution->findings)
        if ((*finding)->facts.kind == KIND_DESCRIPTOR) adopt_descriptors(attribution, *finding);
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
    adopt_beneath(attribution, leader);
}
