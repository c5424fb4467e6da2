/* Settles what is lost, and which lost thing leads the rest. The scan knows only pointers. */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"
#include "catalog/makers.h"
#include "catalog/releases.h"

static bool is_host(const struct site_view *view) {
    return kind_has((enum kind)view->site->kind, KIND_HOST_MEMORY);
}

static bool is_held_by_nvidias_variable(const struct process *process, int64_t link) {
    while (link && ROW(process->trails, link)->parent) link = ROW(process->trails, link)->parent;
    int64_t variable = link ? ROW(process->trails, link)->variable : 0;
    int64_t module = variable ? ROW(process->frames, variable)->module : 0;
    return module && maker_of_module(ROW(process->modules, module)->path) == MAKER_NVIDIA;
}

/* Nothing is known of what points to it. A library's own state is made once, and not by a call that
 * allocates. */
static bool is_presumably_lost(const struct site_view *view, const struct result *result) {
    return result->flags & RESULT_UNTRACED &&
           (result->count > 1 || strcasestr(view->origin.trigger, "alloc"));
}

/* What NVIDIA made in a creating call that no table lists is the caller's, once it is lost or piles up. What
 * the library's own variables point to is its state. */
static void hand_out(struct attribution *attribution) {
    enum { NO_SIGN, IS_STATE, IS_LOST };
    uint8_t *signs = ARENA_NEW(attribution->scratch, uint8_t, attribution->process->sites.count + 1);
    ARRAY_EACH(result, attribution->results) {
        const struct site_view *view = &attribution->views[result->site];
        if (view->site->under || !origin_may_be_handed_out(&view->origin, (enum kind)view->site->kind))
            continue;
        if (is_presumably_lost(view, result)) result->reach = REACH_LOST;
        if (result->reach == REACH_LOST)
            signs[result->site] = IS_LOST;
        else if (!signs[result->site] &&
                 (!result->trail || is_held_by_nvidias_variable(attribution->process, result->trail)))
            signs[result->site] = IS_STATE;
    }
    EACH_VIEW(view, attribution) {
        uint8_t sign = signs[view - attribution->views];
        bool piles_up = sign == NO_SIGN && view->history->peak.count >= MATTERING_HANDLES &&
                        !view->site->under &&
                        origin_may_be_handed_out(&view->origin, (enum kind)view->site->kind);
        if (sign == IS_LOST || piles_up)
            view->origin = origin_of_handed_out(&attribution->report->arena, &view->origin);
    }
}

/* Statically linked cuFFT keeps every plan in a table of its own, so none looks lost. What a line's plans
 * took most of is their work areas, and if none of those was ever released, the plans are still open. */
static void find_open_plans(struct attribution *attribution) {
    struct map largest = {0};
    for (int pass = 0; pass < 2 && attribution->origins.has_linked_libraries; pass++) {
        EACH_VIEW(view, attribution) {
            if (view->site->kind != KIND_DEVICE || view->site->under ||
                !origin_may_be_handed_out(&view->origin, KIND_DEVICE))
                continue;
            const struct creating_call *call = creating_call_named(view->origin.trigger);
            if (!call || call->kind != KIND_CUFFT) continue;
            uint64_t *link = map_at(attribution->scratch, &largest, origin_line_key(&view->origin));
            if (!*link || view->history->peak.bytes > attribution->views[*link].history->peak.bytes)
                *link = (uint64_t)(view - attribution->views);
            if (!pass || view != &attribution->views[*link] || view->site->count < view->site->allocations ||
                view->site->count < 2 || attribution->process->ending != END_EXIT)
                continue;
            view->is_open_plan = true;
            view->origin = origin_of_handed_out(&attribution->report->arena, &view->origin);
        }
    }
}

static enum reach reach_of(const struct attribution *attribution, const struct result *result) {
    const struct site_view *view = &attribution->views[result->site];
    const struct site *site = view->site;
    /* NVIDIA may keep its own resources where no scan sees them, unless they belong to something that was
     * lost. */
    if (!is_host(view) && view->origin.owner == OWNER_NVIDIA) {
        bool is_part_of_loss = result->reach == REACH_INDIRECT && result->leader &&
                               attribution->views[result->leader].origin.owner < OWNER_NVIDIA;
        return is_part_of_loss ? REACH_INDIRECT : REACH_REACHABLE;
    }
    /* A library may start a few threads for the life of the process, and never look back. */
    if (site->kind == KIND_THREAD && view->origin.caller != CALLER_SELF && site->count < MATTERING_HANDLES)
        return REACH_REACHABLE;
    /* A pool knows all of its segments and tensors, if only as integers of an interpreter's. */
    if (site->flags & SITE_IGNORED || view->pool_role || site->kind == KIND_TENSOR) return REACH_REACHABLE;
    /* What has no handle at all, such as a library's session, was open to the end or was not. */
    bool was_left_open = site->flags & SITE_UNSCANNABLE && result->reach == REACH_REACHABLE &&
                         !result->trail && !(result->flags & RESULT_HELD_AT_SHUTDOWN) &&
                         view->origin.owner == OWNER_PROGRAM && attribution->process->ending == END_EXIT;
    enum reach reach = was_left_open ? REACH_LOST : (enum reach)result->reach;
    /* With fewer late releases than it has open, they may all have been for the ones that are not lost. */
    bool was_all_released = view->late_releases && view->late_releases >= site->count;
    return was_all_released && reach <= REACH_INDIRECT ? REACH_REACHABLE : reach;
}

/* The scan takes any block of a lost cycle for its leader. The oldest is the better one: it is the handle
 * that a library gave out, and it is the same in every round of a loop. Sites are in the order that they
 * first ran. */
static void lead_cycles_by_oldest(struct attribution *attribution) {
    int64_t *oldest = ARENA_NEW(attribution->scratch, int64_t, attribution->process->sites.count + 1);
    ARRAY_EACH(result, attribution->results)
        if (result->reach == REACH_LOST && result->flags & RESULT_CYCLE) oldest[result->site] = result->site;
    ARRAY_EACH(result, attribution->results) {
        if (result->reach != REACH_INDIRECT || result->site >= oldest[result->leader]) continue;
        const struct origin *part = &attribution->views[result->site].origin,
                            *leader = &attribution->views[result->leader].origin;
        bool is_same_library = part->stack.count && leader->stack.count &&
                               part->stack.places->owner == OWNER_LIBRARY &&
                               text_is(part->stack.places->module, leader->stack.places->module);
        if (oldest[result->site] || is_same_library) oldest[result->leader] = result->site;
    }
    for (size_t link = 1; link <= attribution->process->sites.count; link++)
        if (oldest[oldest[link]]) oldest[link] = oldest[oldest[link]];
    ARRAY_EACH(result, attribution->results) {
        int64_t leader = result->reach == REACH_LOST ? result->site : result->leader;
        if (result->reach > REACH_INDIRECT || !oldest[leader] || oldest[leader] == leader) continue;
        bool leads = result->site == oldest[leader];
        result->reach = leads ? REACH_LOST : REACH_INDIRECT;
        result->leader = leads ? 0 : oldest[leader];
        if (leads) result->flags |= RESULT_CYCLE;
    }
}

/* A small block has no script frames, but a large one that it holds may have. */
static void lend_script_frames(struct attribution *attribution) {
    ARRAY_EACH(result, attribution->results) {
        struct site_view *leader = &attribution->views[result->leader],
                         *part = &attribution->views[result->site];
        if (result->reach != REACH_INDIRECT || !result->leader || leader->origin.line || !part->origin.line ||
            leader->site->script_stack || !text_is(leader->origin.module, part->origin.module))
            continue;
        struct site with_frames = *leader->site;
        with_frames.script_stack = part->site->script_stack;
        leader->origin = origin_of_site(&attribution->origins, &with_frames);
    }
}

/* Folding must not pass the user's loss off as somebody else's. */
static bool can_fold_into(const struct site_view *leader, const struct site_view *view) {
    const struct origin *whole = &leader->origin, *part = &view->origin;
    if (leader->site->flags & SITE_EMERGENCY_POOL) return false;
    if (whole->caller == CALLER_SELF ||
        (whole->caller == CALLER_NATIVE && !whole->excuse && whole->owner != OWNER_NVIDIA))
        return true;
    if (part->caller == CALLER_SELF || (whole->excuse && !part->excuse && part->owner != OWNER_NVIDIA))
        return false;
    if (part->owner != whole->owner) return whole->owner != OWNER_NVIDIA;
    return view->site->kind == KIND_HOST || leader->site->kind != KIND_HOST;
}

static void settle_leaders(struct attribution *attribution) {
    bool *leads = ARENA_NEW(attribution->scratch, bool, attribution->process->sites.count + 1);
    ARRAY_EACH(result, attribution->results) leads[result->site] |= result->reach == REACH_LOST;
    ARRAY_EACH(result, attribution->results) {
        struct site_view *view = &attribution->views[result->site];
        struct amount amount = {result->count, result->bytes};
        const struct site_view *leader = &attribution->views[result->leader];
        /* A runtime may well find its own mapping again, by an address that it has encoded. */
        if (result->reach == REACH_INDIRECT && !(leads[result->leader] && can_fold_into(leader, view)))
            result->reach = result->leader && leader->site->kind == KIND_MMAP ? REACH_POSSIBLE : REACH_LOST;
        amount_add(&view->scanned, amount);
        if (result->reach <= REACH_INDIRECT) amount_add(&view->lost, amount);
        if (result->reach == REACH_INDIRECT && !leads[result->site] && 2 * result->count > view->site->count)
            view->leader = &attribution->views[result->leader];
    }
}

static void drop_unlisted(struct attribution *attribution) {
    size_t kept = 0;
    ARRAY_EACH(result, attribution->results)
        if (!(attribution->views[result->site].site->flags & SITE_UNLISTED))
            attribution->results.items[kept++] = *result;
    attribution->results.count = kept;
}

void losses_settle(struct attribution *attribution) {
    const struct process *process = attribution->process;
    ARRAY_EACH(result, process->results)
        if (!attribution->views[result->site].is_left_out)
            *ARRAY_ADD(attribution->scratch, attribution->results) = *result;
    /* No scan looks for the driver's requests or Python's objects. Their owners have them all in hand. */
    EACH_VIEW(view, attribution)
    if (process->is_scanned &&
        (kind_has((enum kind)view->site->kind, KIND_REQUESTED) || view->site->kind == KIND_OBJECT) &&
        !view->is_left_out && view->site->count > 0 && view->site->bytes > 0)
        *ARRAY_ADD(attribution->scratch, attribution->results) =
            (struct result){.site = view - attribution->views,
                            .reach = REACH_REACHABLE,
                            .count = view->site->count,
                            .bytes = view->site->bytes};
    ARRAY_EACH(misuse, process->misuses)
        if (misuse->mistake == MISTAKE_SHUTDOWN)
            attribution->views[misuse->meant_site].late_releases += misuse->count;
    hand_out(attribution);
    find_open_plans(attribution);
    ARRAY_EACH(result, attribution->results) {
        result->reach = reach_of(attribution, result);
        amount_add(&attribution->report->totals[ROW(process->sites, result->site)->kind][result->reach],
                   (struct amount){result->count, result->bytes});
    }
    drop_unlisted(attribution);
    lead_cycles_by_oldest(attribution);
    lend_script_frames(attribution);
    settle_leaders(attribution);
}
