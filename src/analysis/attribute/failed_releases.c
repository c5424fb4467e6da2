/* Ties each failed release to the allocation that it was meant for, and to the leak that it left. */
#include "analysis/attribute/attribution.h"

/* The context may have taken back what the release left open. */
static const struct finding *left_open(const struct attribution *attribution, const struct site_view *meant) {
    for (int state = 0; state < STATE_COUNT; state++)
        if (meant->findings[state]) return meant->findings[state];
    EACH_VIEW(view, attribution)
    if (view->findings[STATE_RECLAIMED] && view->site->stack == meant->site->stack)
        return view->findings[STATE_RECLAIMED];
    return NULL;
}

static void add(struct attribution *attribution, const struct misuse *misuse) {
    const struct site_view *view = &attribution->views[misuse->site];
    bool is_late = misuse->mistake == MISTAKE_SHUTDOWN;
    if (is_late && view->origin.owner == OWNER_NVIDIA) return;
    struct finding *finding = results_new_finding(attribution, view, STATE_RELEASED);
    finding->entry_key = identity_with_text(finding->entry_key, "misuse");
    finding->facts.is_failed_release = true;
    finding->facts.known = is_late ? KNOWN_LATE_RELEASE : KNOWN_NONE;
    finding->amount = (struct amount){misuse->count, misuse->bytes};
    finding->growth.trend =
        misuse->count == 1 && attribution->process->tool == TOOL_CULEAK ? TREND_ONCE : TREND_UNKNOWN;
    finding->failure = (struct failed_release){
        .mistake = (enum mistake)misuse->mistake,
        .error = (int)misuse->error,
        .offset = misuse->offset,
        .first_release_stack = origin_stack(&attribution->origins, misuse->first_release_stack)};
    if (misuse->meant_site) {
        const struct site_view *meant = &attribution->views[misuse->meant_site];
        const struct finding *open = misuse->mistake == MISTAKE_TWICE ? NULL : left_open(attribution, meant);
        finding->facts.kind = (enum kind)meant->site->kind;
        finding->device = (int)meant->site->device;
        finding->release = meant->origin.release;
        finding->failure.meant_call = meant->origin.call;
        finding->failure.allocation_stack = meant->origin.stack;
        if (open) finding->facts.state = open->facts.state, finding->failure.leak_key = open->key;
    }
    attribution_add(attribution, finding);
}

/* Releasing NULL is allowed, and destructors do it all the time. It stands out if it was done at least as
 * often as one site lost something, and more than once. */
static struct finding *leak_behind(const struct attribution *attribution, const struct misuse *hint) {
    if (hint->meant_site) return attribution->views[hint->meant_site].findings[STATE_LOST];
    struct finding *best = NULL;
    const struct site_view *release = &attribution->views[hint->site];
    EACH_VIEW(view, attribution) {
        struct finding *leak = view->findings[STATE_LOST];
        if (leak && release->origin.line && text_is(leak->release, release->origin.call) &&
            leak->amount.count > 1 && leak->amount.count <= hint->count &&
            (!best || leak->amount.count > best->amount.count))
            best = leak;
    }
    return best;
}

static void add_hint(struct attribution *attribution, const struct misuse *hint) {
    struct finding *leak = leak_behind(attribution, hint);
    const struct origin *origin = &attribution->views[hint->site].origin;
    /* Of two, the one whose count is nearer to the leak's. */
    if (leak && (!leak->hint.count || hint->count < leak->hint.count))
        leak->hint = (struct hint){(enum mistake)hint->mistake, origin->call, stack_main_place(origin->stack),
                                   hint->count};
}

void failed_releases_add(struct attribution *attribution) {
    ARRAY_EACH(misuse, attribution->process->misuses)
        (misuse->mistake >= MISTAKE_NULL ? add_hint : add)(attribution, misuse);
}
