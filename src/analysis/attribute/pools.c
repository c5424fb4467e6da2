/* The frameworks' pools. Their tensors are findings of their own, so a pool's is only what lies idle. */
#include "analysis/attribute/attribution.h"
#include "catalog/frameworks.h"

typedef ARRAY(struct finding *) pool_array;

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
            .entry_key = hash_text(KNOWN_FRAMEWORK_CACHE, segments->module),
            .facts = {.kind = segments->facts.kind,
                      .state = segments->facts.state == STATE_UNSCANNED ? STATE_UNSCANNED : STATE_REACHABLE,
                      .owner = OWNER_LIBRARY,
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
static int64_t bytes_in_use(const struct attribution *attribution, const struct finding *pool) {
    int64_t bytes = 0;
    EACH_VIEW(view, attribution)
    if (view->site->kind == KIND_TENSOR && view->site->device == pool->device &&
        visible_pool_of_call(view->site->call) == visible_pool_of_module(pool->module))
        bytes += attribution->process->is_scanned ? view->scanned.bytes : view->site->bytes;
    return bytes;
}

void pools_settle(struct attribution *attribution) {
    pool_array pools = {0};
    EACH_VIEW(view, attribution) {
        for (int state = 0; state < STATE_COUNT && view->site->flags & SITE_POOL_SEGMENT; state++) {
            if (view->findings[state]) add_segments(attribution->scratch, &pools, view->findings[state]);
            view->findings[state] = NULL;
        }
    }
    ARRAY_EACH(link, pools) {
        struct finding *pool = *link;
        int64_t in_use = bytes_in_use(attribution, pool);
        for (struct finding **earlier = pools.items; earlier < link; earlier++)
            if ((*earlier)->device == pool->device &&
                visible_pool_of_module((*earlier)->module) == visible_pool_of_module(pool->module))
                in_use -= (*earlier)->pool_in_use_bytes;
        pool->pool_in_use_bytes = in_use < pool->amount.bytes ? in_use : pool->amount.bytes;
        pool->amount.bytes -= pool->pool_in_use_bytes;
        int column = pool->facts.state == STATE_UNSCANNED ? TOTAL_UNSCANNED : REACH_REACHABLE;
        attribution->report->totals[pool->facts.kind][column].bytes -= pool->pool_in_use_bytes;
        attribution_add(attribution, pool);
    }
}
