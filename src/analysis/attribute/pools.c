/* The frameworks' pools. Their pieces are findings of their own, so a pool's is only what lies idle. */
#include "analysis/attribute/attribution.h"
#include "catalog/frameworks.h"

typedef ARRAY(struct finding *) pool_array;

enum pool_role pool_role_of(const struct site *site, const struct origin *origin) {
    if (site->flags & SITE_POOL_SEGMENT) return POOL_SEGMENT;
    if (site->kind == KIND_PINNED && stack_has_function(origin->stack, framework_pinned_cache_calls))
        return POOL_PINNED_SEGMENT;
    return site_occupies_card((enum kind)site->kind, 0) && hidden_pool_behind(origin->stack, origin->module)
               ? POOL_HIDDEN_SEGMENT
               : POOL_NONE;
}

static void add_segments(struct arena *arena, pool_array *pools, const struct finding *segments) {
    if (segments->facts.state == STATE_RELEASED || segments->facts.state == STATE_RECLAIMED) return;
    struct finding *pool = NULL;
    ARRAY_EACH(known, *pools)
        if ((*known)->device == segments->device && (*known)->facts.kind == segments->facts.kind &&
            text_is((*known)->module, segments->module))
            pool = *known;
    if (!pool) {
        pool = *ARRAY_ADD(arena, *pools) = ARENA_NEW(arena, struct finding, 1);
        *pool = (struct finding){
            .entry_key = identity_with_text(identity_with_text(0, "cache"), segments->module),
            .facts = {.kind = segments->facts.kind,
                      .state = segments->facts.state == STATE_UNSCANNED ? STATE_UNSCANNED : STATE_REACHABLE,
                      .owner = segments->facts.kind == KIND_MMAP ? OWNER_RUNTIME : OWNER_LIBRARY,
                      .known = KNOWN_FRAMEWORK_CACHE},
            .module = segments->module,
            .call = segments->call,
            .device = segments->device,
            .in_job = segments->in_job};
    }
    amount_add(&pool->amount, segments->amount);
    pool->summed_sites++;
}

/* A snapshot's sites are read a moment after its scan, so the scan's figures count if there are any. */
static int64_t live_bytes(const struct attribution *attribution, const struct site_view *view) {
    return attribution->process->is_scanned ? view->scanned.bytes : view->site->bytes;
}

static int64_t bytes_in_use(const struct attribution *attribution, const struct finding *pool) {
    bool is_pinned = pool->facts.kind == KIND_PINNED;
    int64_t bytes = is_pinned ? attribution->process->pinned_in_use_bytes : 0;
    EACH_VIEW(view, attribution) {
        if (is_pinned)
            bytes -= view->pool_role == POOL_PINNED_SEGMENT && view->stands_apart
                         ? live_bytes(attribution, view)
                         : 0;
        else if (pool->facts.kind == KIND_MMAP)
            bytes += view->site->kind == KIND_OBJECT ? view->site->bytes : 0;
        else if (view->site->kind == KIND_TENSOR && view->site->device == pool->device &&
                 !view->stands_apart &&
                 visible_pool_of_call(view->site->call) == visible_pool_of_module(pool->module))
            bytes += live_bytes(attribution, view);
    }
    return bytes > 0 ? bytes : 0;
}

static void take_from_totals(struct attribution *attribution, const struct finding *segments, int64_t bytes) {
    int column = segments->facts.state == STATE_UNSCANNED ? TOTAL_UNSCANNED : REACH_REACHABLE;
    attribution->report->totals[segments->facts.kind][column].bytes -= bytes;
}

/* The tensors that were made in the same capture lie in it, and have findings of their own. */
static void leave_out_tensors(struct attribution *attribution, const struct site_view *segments,
                              struct finding *pool) {
    EACH_VIEW(view, attribution) {
        int64_t bytes = view->history->at_shutdown.bytes;
        if (view->site->kind != KIND_TENSOR || !(view->site->flags & SITE_IN_CAPTURE) || view->stands_apart ||
            bytes >= pool->amount.bytes ||
            origin_line_key(&view->origin) != origin_line_key(&segments->origin))
            continue;
        view->stands_apart = true;
        pool->amount.bytes -= bytes;
        take_from_totals(attribution, pool, live_bytes(attribution, view));
    }
}

/* Nothing else can use a graph's private pool, and a pinned segment is one tensor. So where those pile up,
 * they are no cache. */
static bool piles_up_apart(const struct site_view *view, const struct finding *segments) {
    bool is_apart = view->pool_role == POOL_PINNED_SEGMENT || view->site->flags & SITE_IN_CAPTURE;
    return is_apart && segments->growth.cycle && view->group->matters[view->measure];
}

static pool_array gather_segments(struct attribution *attribution) {
    pool_array pools = {0};
    EACH_VIEW(view, attribution) {
        for (int state = 0; state < STATE_COUNT &&
                            (view->pool_role == POOL_SEGMENT || view->pool_role == POOL_PINNED_SEGMENT);
             state++) {
            struct finding *segments = view->findings[state];
            if (!segments) continue;
            if (piles_up_apart(view, segments)) {
                view->stands_apart = true;
                segments->is_graph_pool = view->pool_role == POOL_SEGMENT;
                if (segments->is_graph_pool) leave_out_tensors(attribution, view, segments);
                continue;
            }
            add_segments(attribution->scratch, &pools, segments);
            view->findings[state] = NULL;
        }
    }
    return pools;
}

void pools_settle(struct attribution *attribution) {
    pool_array pools = gather_segments(attribution);
    ARRAY_EACH(link, pools) {
        struct finding *pool = *link;
        int64_t in_use = bytes_in_use(attribution, pool);
        for (struct finding **earlier = pools.items; earlier < link; earlier++)
            if ((*earlier)->device == pool->device &&
                visible_pool_of((*earlier)->facts.kind, (*earlier)->module) ==
                    visible_pool_of(pool->facts.kind, pool->module))
                in_use -= (*earlier)->pool_in_use_bytes;
        pool->pool_in_use_bytes = in_use < pool->amount.bytes ? in_use : pool->amount.bytes;
        pool->is_untraced = pool->facts.kind == KIND_PINNED && !attribution->process->knows_pinned_use;
        /* Pinned tensors are no findings, so their bytes stay the pool's. */
        if (pool->facts.kind != KIND_PINNED) {
            pool->amount.bytes -= pool->pool_in_use_bytes;
            take_from_totals(attribution, pool, pool->pool_in_use_bytes);
        }
        attribution_add(attribution, pool);
    }
}
