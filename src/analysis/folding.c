/* Folds what exists only because of another finding into that one. */
#include <math.h>

#include "analysis/analyser.h"
#include "analysis/pools.h"

enum { MAX_NESTING = 16 };

void fold_amount(struct analyser *analyser, struct finding *finding, const struct site *site,
                 struct amount amount, const struct finding *part) {
    struct included included = {.kind = (enum kind)site->kind, .device = (int)site->device, .amount = amount};
    if (part) included.by_state[part->state] = amount;
    finding_include(analyser->scratch, finding, included);
}

/* The resource of the program's or a library's that NVIDIA made this for. Code and the primary context
 * outlive the call that happened to need them first. */
static struct site_view *handle_behind(struct analyser *analyser, const struct site_view *view) {
    for (int depth = 0; depth < MAX_NESTING && view->origin.owner == OWNER_NVIDIA && view->site->under;
         depth++) {
        if (view->site->kind == KIND_CONTEXT || view->site->kind == KIND_LIBRARY ||
            view->site->kind == KIND_MODULE)
            break;
        struct site_view *outer = &analyser->views[view->site->under];
        if (outer->origin.owner < OWNER_NVIDIA) return outer;
        view = outer;
    }
    return NULL;
}

/* Shares NVIDIA's resources out among the open handles that they were made for. */
static void fold_into_handle(struct analyser *analyser, struct site_view *view, struct site_view *handle) {
    bool is_host = kind_has((enum kind)view->site->kind, KIND_HOST_MEMORY);
    bool is_one_time = handle->site->allocations > 1 && view->site->allocations < handle->site->allocations;
    /* The driver's index of memory grows in whichever allocation finds it full, even one that is freed. */
    bool is_index = is_host && !view->findings[STATE_LOST] && kind_is_memory((enum kind)handle->site->kind) &&
                    analyser->users_kind_rises[handle->site->kind];
    /* Its growth is only a shadow of the user's. */
    if (is_index || handle->growth.trend == TREND_RISING ||
        handle->site->count * 2 > handle->site->allocations) {
        view->findings[STATE_RELEASED] = NULL;
        if (view->growth.trend == TREND_RISING) view->growth = (struct growth){0};
    }
    for (int state = 0; state < STATE_COUNT && handle->open.count > 0 && !is_one_time; state++) {
        struct finding *part = view->findings[state];
        if (!part || state == STATE_RELEASED) continue;
        /* The scan has found the host blocks that only a library's handle holds; those left are the
         * library's. And the driver's bookkeeping for a piece of memory is not worth a mention. */
        bool scan_knows_better = kind_has((enum kind)handle->site->kind, KIND_LIBRARY_HANDLE) &&
                                 !(handle->site->flags & SITE_UNSCANNABLE) && analyser->process->is_scanned &&
                                 view->site->under == handle - analyser->views;
        if (is_host && state != STATE_LOST &&
            (scan_knows_better || kind_is_memory((enum kind)handle->site->kind)))
            continue;
        if (state == STATE_LOST && !handle->findings[STATE_LOST]) continue;
        struct amount rest = part->amount;
        int64_t handles_left = handle->open.count;
        for (int of = 0; of < STATE_COUNT; of++) {
            struct finding *whole = handle->findings[of];
            if (!whole || whole->amount.count <= 0 || handles_left <= 0) continue;
            double share = (double)whole->amount.count / (double)handles_left;
            struct amount taken = {llround((double)rest.count * share), llround((double)rest.bytes * share)};
            if (of != STATE_RELEASED) fold_amount(analyser, whole, view->site, taken, part);
            amount_add(&rest, (struct amount){-taken.count, -taken.bytes});
            handles_left -= whole->amount.count;
        }
        if (!handle->findings[STATE_RELEASED]) view->findings[state] = NULL;
    }
}

void fold_into_handles(struct analyser *analyser, struct site_view *first, struct site_view *end) {
    for (struct site_view *view = first, *handle; view < end; view++)
        if ((handle = handle_behind(analyser, view))) fold_into_handle(analyser, view, handle);
}

void fold_bookkeeping(struct analyser *analyser, struct site_view *first, struct site_view *end) {
    struct finding *leader = NULL;
    for (const struct site_view *view = first; view < end; view++) {
        for (struct finding *const *part = view->findings; part < view->findings + STATE_COUNT; part++) {
            if (*part) (*part)->growth = view->growth;
            if (*part && pools_leads_better(*part, leader)) leader = *part;
        }
    }
    for (struct site_view *view = first; leader && view < end; view++) {
        for (struct finding **part = view->findings; part < view->findings + STATE_COUNT; part++) {
            if (!*part || !pools_is_bookkeeping(*part, leader)) continue;
            fold_amount(analyser, leader, view->site, (*part)->amount, *part);
            *part = NULL;
        }
    }
}
