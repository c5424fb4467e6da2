/* Who had the card when an allocation first failed. The rows add up to the card, where the driver said how
 * full it was. */
#include "analysis/attribute/attribution.h"

static int largest_first(const void *left, const void *right) {
    return COMPARE(((const struct memory_holder *)right)->amount.bytes,
                   ((const struct memory_holder *)left)->amount.bytes);
}

/* What the user knows it as: the handle or the context that it was made for, or else itself. */
static const struct site_view *whole_of(const struct attribution *attribution, const struct site_view *view) {
    const struct site_view *handle = handle_behind(attribution, view),
                           *outer = view->site->under ? &attribution->views[view->site->under] : NULL;
    if (handle && !kind_is_memory((enum kind)handle->site->kind)) return handle;
    return view->site->kind == KIND_DRIVER && outer ? outer : view;
}

void holders_add(struct attribution *attribution, memory_holder_array *holders, struct map *rows,
                 const struct site_view *view, const struct variable *variable, struct amount amount) {
    const struct site_view *whole = whole_of(attribution, view);
    enum kind kind = (enum kind)view->site->kind, handle = (enum kind)whole->site->kind;
    uint64_t source = variable_is_named(variable) ? variable_key(variable) : entry_key_of(whole);
    uint64_t *row = map_at_key(attribution->scratch, rows, KEY_OF(source, handle, whole == view));
    if (!*row) {
        ARRAY_ADD(&attribution->report->arena, *holders);
        *row = holders->count;
    }
    struct memory_holder *holder = ROW(*holders, *row);
    /* Its largest site speaks for it. */
    if (amount.bytes >= holder->largest_bytes)
        *holder =
            (struct memory_holder){kind, handle, holder->amount, whole->origin.stack, variable, amount.bytes};
    amount_add(&holder->amount, amount);
}

void holders_sort(memory_holder_array holders) { ARRAY_SORT(holders, largest_first); }

static void add_pins(struct attribution *attribution, struct out_of_memory *failure) {
    struct map rows = {0};
    EACH_VIEW(view, attribution) {
        const struct tally *pins = view->tallies[TALLY_PINS];
        if (pins)
            holders_add(attribution, &failure->pins, &rows, view, view->variable_at_failure,
                        (struct amount){pins->count, pins->bytes});
    }
    holders_sort(failure->pins);
}

static int64_t not_below_zero(int64_t bytes) { return bytes > 0 ? bytes : 0; }

void out_of_memory_add(struct attribution *attribution, struct out_of_memory *failure) {
    const struct process *process = attribution->process;
    const struct site_view *failed = &attribution->views[process->out_of_memory_site];
    bool has_requests = attribution->requests.source == GPU_FROM_REQUESTS;
    *failure = (struct out_of_memory){.call = failed->origin.call,
                                      .requested_bytes = process->out_of_memory_bytes,
                                      .device = (int)failed->site->device,
                                      .seconds = seconds_of(process->out_of_memory_ns),
                                      .stack = failed->origin.stack};
    failure->is_of_pool = failed->site->kind == KIND_TENSOR;
    if (failure->device < 0 && failure->is_of_pool && process->devices.count == 1)
        failure->device = (int)process->devices.items->number;
    bool is_of_card = failure->is_of_pool || kind_has((enum kind)failed->site->kind, KIND_ON_DEVICE) ||
                      !kind_is_memory((enum kind)failed->site->kind);
    struct map rows = {0};
    int64_t allocated = 0, backing = 0, drivers = 0, segments = 0, tensors = 0;
    ARRAY_EACH(holder, process->holders) {
        const struct site_view *view = &attribution->views[holder->site];
        enum kind kind = (enum kind)view->site->kind;
        bool is_requested = kind_has(kind, KIND_REQUESTED),
             is_segment = view->site->flags & SITE_POOL_SEGMENT;
        if ((failure->device >= 0 && view->site->device >= 0 && view->site->device != failure->device) ||
            kind == KIND_IPC || (is_requested && !has_requests) ||
            is_of_card != (kind_has(kind, KIND_ON_DEVICE) || kind == KIND_TENSOR))
            continue;
        *(kind == KIND_TENSOR    ? &tensors
          : kind == KIND_BACKING ? &backing
          : is_requested         ? &drivers
                                 : &allocated) += holder->bytes;
        if (is_segment) segments += holder->bytes;
        if (!is_segment && kind != KIND_BACKING)
            holders_add(attribution, &failure->holders, &rows, view, view->variable_at_failure,
                        (struct amount){holder->count, holder->bytes});
    }
    holders_sort(failure->holders);
    add_pins(attribution, failure);
    failure->cache_bytes = not_below_zero(segments - tensors);
    failure->spare_bytes = not_below_zero(backing - allocated);
    ARRAY_EACH(device, process->devices)
        if (device->number == failure->device && is_of_card && process->out_of_memory_used_bytes)
            failure->card_bytes = device->total_bytes;
    if (!failure->card_bytes) return;
    int64_t own = allocated + failure->spare_bytes + drivers;
    failure->others_bytes = not_below_zero(process->out_of_memory_used_bytes - own);
    failure->free_bytes = not_below_zero(failure->card_bytes - own - failure->others_bytes);
}
