/* Folds what NVIDIA made for a handle into that handle's findings. */
#include <math.h>

#include "analysis/attribute/attribution.h"

enum { MAX_NESTING = 16 };

/* Code and the primary context outlive the call that happened to need them first. */
struct site_view *handle_behind(const struct attribution *attribution, const struct site_view *view) {
    for (int depth = 0; depth < MAX_NESTING && view->origin.owner == OWNER_NVIDIA && view->site->under;
         depth++) {
        if (view->site->kind == KIND_CONTEXT || view->site->kind == KIND_LIBRARY ||
            view->site->kind == KIND_MODULE)
            break;
        struct site_view *outer = &attribution->views[view->site->under];
        if (outer->origin.owner < OWNER_NVIDIA) return outer;
        view = outer;
    }
    return NULL;
}

/* It grows in step with the handles. */
static void fold(struct attribution *attribution, struct finding *whole, const struct finding *part,
                 struct amount amount) {
    struct included included = {.kind = part->facts.kind, .device = part->device, .amount = amount};
    const struct growth *growth = &whole->growth;
    double share = growth->rate.count_per_cycle / (double)whole->amount.count;
    included.by_state[part->facts.state] = amount;
    included.rate =
        (struct rate){.count_per_cycle = share * (double)amount.count,
                      .bytes_per_cycle = share * (double)amount.bytes,
                      .bytes_per_second = growth->seconds > 0 ? (double)amount.bytes / growth->seconds : 0};
    finding_include(attribution->scratch, whole, included);
}

static void share_out(struct attribution *attribution, const struct finding *part, struct site_view *handle) {
    struct amount rest = part->amount;
    int64_t handles_left = handle->open.count;
    for (int state = 0; state < STATE_COUNT; state++) {
        struct finding *whole = handle->findings[state];
        if (!whole || state == STATE_RELEASED || whole->amount.count <= 0 || handles_left <= 0) continue;
        double share = (double)whole->amount.count / (double)handles_left;
        struct amount taken = {llround((double)rest.count * share), llround((double)rest.bytes * share)};
        fold(attribution, whole, part, taken);
        amount_add(&rest, (struct amount){-taken.count, -taken.bytes});
        handles_left -= whole->amount.count;
    }
}

/* The scan has found the host blocks that only a library's handle holds, so those left are the library's. And
 * the driver's bookkeeping for a piece of memory is not worth a mention. */
static bool keeps_own_blocks(const struct attribution *attribution, const struct site_view *view,
                             const struct site_view *handle) {
    enum kind kind = (enum kind)handle->site->kind;
    bool scan_knows_better = kind_has(kind, KIND_LIBRARY_HANDLE) &&
                             !(handle->site->flags & SITE_UNSCANNABLE) && attribution->process->is_scanned &&
                             view->site->under == handle - attribution->views;
    return kind_has((enum kind)view->site->kind, KIND_HOST_MEMORY) &&
           (scan_knows_better || kind_is_memory(kind));
}

static void fold_into_handle(struct attribution *attribution, struct site_view *view,
                             struct site_view *handle) {
    bool is_one_time = handle->site->allocations > 1 && view->site->allocations < handle->site->allocations;
    for (int state = 0; state < STATE_COUNT && handle->open.count > 0 && !is_one_time; state++) {
        if (!view->findings[state] || state == STATE_RELEASED) continue;
        if (state == STATE_LOST ? !handle->findings[STATE_LOST] : keeps_own_blocks(attribution, view, handle))
            continue;
        share_out(attribution, view->findings[state], handle);
        view->findings[state] = NULL;
    }
}

void fold_into_handles(struct attribution *attribution) {
    EACH_VIEW(view, attribution) {
        struct site_view *handle = handle_behind(attribution, view);
        if (handle) fold_into_handle(attribution, view, handle);
    }
}
