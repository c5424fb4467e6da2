/* Folds what NVIDIA made for a handle into that handle's findings. */
#include <math.h>

#include "analysis/attribute/attribution.h"

enum { MAX_NESTING = 16 };

/* Code, local memory and the primary context outlive the call that happened to need them first. */
static struct site_view *users_handle_behind(const struct attribution *attribution,
                                             const struct site_view *view) {
    for (int depth = 0; depth < MAX_NESTING && view->origin.owner == OWNER_NVIDIA && view->site->under;
         depth++) {
        if (view->site->kind == KIND_CONTEXT || view->site->kind == KIND_LIBRARY ||
            view->site->kind == KIND_MODULE || view->site->kind == KIND_LOCAL)
            break;
        struct site_view *outer = &attribution->views[view->site->under];
        if (outer->origin.owner < OWNER_NVIDIA) return outer;
        view = outer;
    }
    return NULL;
}

/* The driver's requests also go with the streams and graphs that NVIDIA's libraries keep for themselves. */
struct site_view *handle_behind(const struct attribution *attribution, const struct site_view *view) {
    struct site_view *handle = users_handle_behind(attribution, view);
    if (handle || view->site->kind != KIND_DRIVER || !view->site->under) return handle;
    handle = &attribution->views[view->site->under];
    return handle->site->kind == KIND_CONTEXT ? NULL : handle;
}

/* One request serves several handles. If the driver has never given one back, it still has those that served
 * the most that were ever open. */
int64_t requested_in_use(const struct site_view *view, const struct site_view *handle, int64_t bytes,
                         int64_t open_count) {
    int64_t most = handle->history->peak.count;
    if (open_count <= 0) return 0;
    bool is_kept = view->site->count >= view->site->allocations && view->site->kind != KIND_CODE;
    return is_kept && open_count < most ? llround((double)bytes * (double)open_count / (double)most) : bytes;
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

/* `spare_bytes` is what no allocation uses of all that backs them, and so the most that pools can have idle.
 */
static void fold_requests(struct attribution *attribution, struct site_view *view, struct site_view *handle,
                          int64_t *spare_bytes) {
    struct finding *past = handle->findings[STATE_RELEASED];
    if (past && view->site->kind != KIND_BACKING)
        fold(attribution, past, results_new_finding(attribution, view, STATE_RELEASED), view->history->peak);
    for (int state = 0; state < STATE_COUNT; state++) {
        struct finding *own = view->findings[state];
        if (!own || state == STATE_RELEASED) continue;
        struct finding part = *own;
        part.amount.bytes = requested_in_use(view, handle, own->amount.bytes, handle->open.count);
        if (view->site->kind == KIND_BACKING) {
            part.amount.bytes = part.amount.bytes < *spare_bytes ? part.amount.bytes : *spare_bytes;
            *spare_bytes -= part.amount.bytes;
        }
        if (part.amount.bytes) share_out(attribution, &part, handle);
        own->amount.bytes -= part.amount.bytes;
        if (!own->amount.bytes || view->site->kind == KIND_BACKING) view->findings[state] = NULL;
    }
}

static int64_t spare_backing_bytes(const struct process *process) {
    int64_t bytes = 0;
    ARRAY_EACH(site, process->sites) {
        if (site->kind == KIND_BACKING) bytes += site->bytes;
        if (site_occupies_card((enum kind)site->kind, (unsigned)site->flags)) bytes -= site->bytes;
    }
    return bytes > 0 ? bytes : 0;
}

void fold_into_handles(struct attribution *attribution) {
    int64_t spare_bytes = spare_backing_bytes(attribution->process);
    EACH_VIEW(view, attribution) {
        struct site_view *handle = view->is_left_out ? NULL : handle_behind(attribution, view);
        if (handle && kind_has((enum kind)view->site->kind, KIND_REQUESTED))
            fold_requests(attribution, view, handle, &spare_bytes);
        else if (handle)
            fold_into_handle(attribution, view, handle);
    }
}
