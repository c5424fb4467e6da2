/* Draws up a process's books. What a call asked for comes first, and the driver's requests explain the rest.
 */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"

/* One moment's books, before they are settled. */
struct draft {
    struct attribution *attribution;
    const struct sample *sample; /* Or NULL for the sites' last totals. */
    ARRAY(struct gpu_book) gpus;
    int64_t seen_bytes; /* Without NVML's figure, which not every moment has. */
};

static struct amount amount_at(const struct attribution *attribution, const struct site_view *view,
                               const struct sample *sample) {
    if (!sample) return (struct amount){view->site->count, view->site->bytes};
    struct level level = {0};
    history_add_levels(attribution->process, view->history, &sample, 1, &level);
    return (struct amount){(int64_t)level.count, (int64_t)level.bytes};
}

static struct gpu_book *book_of(struct draft *draft, int device) {
    const struct process *process = draft->attribution->process;
    if (device < 0 && process->devices.count == 1) device = (int)process->devices.items->number;
    ARRAY_EACH(book, draft->gpus)
        if (book->device == device) return book;
    struct gpu_book *book = ARRAY_ADD(draft->attribution->scratch, draft->gpus);
    book->device = device;
    return book;
}

static void enter(struct gpu_line *line, const struct site_view *view, int64_t bytes) {
    line->bytes += bytes;
    if (bytes > line->largest_bytes)
        *line = (struct gpu_line){line->bytes, view->origin.call, view->origin.stack, bytes};
}

static enum gpu_part part_of(const struct attribution *attribution, const struct site_view *view) {
    const struct site *site = view->site;
    switch (site->kind) {
    case KIND_TENSOR: return GPU_TENSORS;
    case KIND_CODE: return GPU_CODE;
    case KIND_LOCAL: return GPU_LOCAL;
    case KIND_DEVICE_HEAP: return GPU_DEVICE_HEAP;
    case KIND_BACKING: return GPU_SPARE;
    case KIND_DRIVER:
        if (!site->under) return GPU_OTHER;
        return attribution->views[site->under].site->kind == KIND_CONTEXT ? GPU_CONTEXTS : GPU_HANDLES;
    default: return site->flags & SITE_POOL_SEGMENT ? GPU_CACHE : GPU_ALLOCATIONS;
    }
}

static bool is_on_a_card(const struct attribution *attribution, const struct site *site) {
    enum kind kind = (enum kind)site->kind;
    if (kind_has(kind, KIND_REQUESTED)) return attribution->requests.source == GPU_FROM_REQUESTS;
    bool is_on_host = kind == KIND_VMM && site->device < 0;
    return kind == KIND_TENSOR || (site_occupies_card(kind, (unsigned)site->flags) && !is_on_host);
}

static void add_site(struct draft *draft, const struct site_view *view) {
    int64_t bytes = amount_at(draft->attribution, view, draft->sample).bytes;
    if (bytes <= 0) return;
    struct gpu_book *book = book_of(draft, (int)view->site->device);
    enum gpu_part part = part_of(draft->attribution, view);
    if (part == GPU_HANDLES) {
        const struct site_view *handle = &draft->attribution->views[view->site->under];
        int64_t used =
            requested_in_use(view, handle, bytes, amount_at(draft->attribution, handle, draft->sample).count);
        book->lines[GPU_SPARE].bytes += bytes - used;
        bytes = used;
    }
    enter(&book->lines[part], view, bytes);
    /* The requests behind it are all entered as spare. */
    if ((part == GPU_CACHE || part == GPU_ALLOCATIONS) &&
        draft->attribution->requests.source == GPU_FROM_REQUESTS)
        book->lines[GPU_SPARE].bytes -= bytes;
}

/* Moves as much of `bytes` as the line has out of it, and returns the rest. */
static int64_t take_from(struct gpu_line *line, int64_t bytes) {
    int64_t taken = bytes < line->bytes ? bytes : line->bytes;
    line->bytes -= taken;
    return bytes - taken;
}

static void settle(struct gpu_book *book) {
    struct gpu_line *lines = book->lines;
    lines[GPU_TENSORS].bytes -= take_from(&lines[GPU_CACHE], lines[GPU_TENSORS].bytes);
    /* Some allocations are served from what another call took. */
    if (lines[GPU_SPARE].bytes < 0) take_from(&lines[GPU_OTHER], -lines[GPU_SPARE].bytes);
    lines[GPU_SPARE] = (struct gpu_line){.bytes = lines[GPU_SPARE].bytes > 0 ? lines[GPU_SPARE].bytes : 0};
    lines[GPU_CACHE] = (struct gpu_line){.bytes = lines[GPU_CACHE].bytes};
}

static struct draft draft_at(struct attribution *attribution, const struct sample *sample,
                             view_array on_cards) {
    struct draft draft = {attribution, sample, {0}, 0};
    ARRAY_EACH(view, on_cards) add_site(&draft, *view);
    ARRAY_EACH(book, draft.gpus) {
        settle(book);
        draft.seen_bytes += gpu_book_bytes(book);
    }
    return draft;
}

/* NVML has one figure for all GPUs. */
static void add_to_all(struct draft *draft, enum gpu_part part, int64_t bytes) {
    if (bytes > 0)
        book_of(draft, draft->gpus.count == 1 ? draft->gpus.items->device : -1)->lines[part].bytes += bytes;
}

/* `timed` is the last sample with outside figures, or NULL. Without requests, they count only if the
 * allocations were the same then. */
static void add_outside_figures(struct draft *draft, const struct sample *timed) {
    const struct request_check *requests = &draft->attribution->requests;
    if (requests->source == GPU_FROM_REQUESTS) {
        if (draft->seen_bytes) add_to_all(draft, GPU_UNEXPLAINED, requests->excess_bytes);
    } else if (timed && timed->gpu_bytes == draft->seen_bytes) {
        add_to_all(draft, GPU_SPARE, timed->pool_idle_bytes);
        add_to_all(draft, GPU_UNEXPLAINED, timed->nvml_bytes - draft->seen_bytes - timed->pool_idle_bytes);
    }
}

static void add_point(struct attribution *attribution, struct process_summary *summary,
                      const struct draft *draft) {
    const struct sample *sample = draft->sample;
    struct memory_point *point = ARRAY_ADD(&attribution->report->arena, summary->timeline);
    *point = (struct memory_point){.seconds = seconds_of(sample->time_ns),
                                   .host_bytes = sample->host_bytes,
                                   .resident_bytes = sample->resident_bytes,
                                   .file_bytes = sample->file_bytes,
                                   .nvml_bytes = sample->nvml_bytes};
    ARRAY_EACH(book, draft->gpus)
        for (int part = 0; part < GPU_PART_COUNT; part++) point->gpu_parts[part] += book->lines[part].bytes;
}

static int by_device(const void *left, const void *right) {
    return COMPARE((unsigned)((const struct gpu_book *)left)->device,
                   (unsigned)((const struct gpu_book *)right)->device);
}

/* The end of the work says most, unless the program has given back most of it by then. */
static void add_gpus(struct attribution *attribution, struct process_summary *summary, sample_array timed) {
    const struct process *process = attribution->process;
    view_array on_cards = {0};
    EACH_VIEW(view, attribution)
    if (is_on_a_card(attribution, view->site)) *ARRAY_ADD(attribution->scratch, on_cards) = view;
    struct draft peak = {0};
    ARRAY_EACH(sample, timed) {
        struct draft draft = draft_at(attribution, *sample, on_cards);
        add_outside_figures(&draft, *sample);
        add_point(attribution, summary, &draft);
        if (draft.seen_bytes >= peak.seen_bytes) peak = draft;
    }
    const struct series *shutdown = series_from(process, SERIES_SHUTDOWN);
    struct draft end =
        draft_at(attribution, shutdown ? ROW(process->samples, shutdown->first_sample) : NULL, on_cards);
    add_outside_figures(&end, timed.count ? timed.items[timed.count - 1] : NULL);
    bool is_peak = (double)end.seen_bytes < FREED_SHARE * (double)peak.seen_bytes;
    const struct draft *chosen = is_peak ? &peak : &end;
    struct books *books = &summary->books;
    books->gpu_source = attribution->requests.source;
    if (attribution->is_attached) return; /* Most of what it has is older than the record. */
    books->gpu_moment = !process->uses_cuda && !chosen->seen_bytes ? MOMENT_NONE
                        : is_peak                                  ? MOMENT_PEAK
                                                                   : MOMENT_END;
    books->gpu_seconds =
        seconds_of((chosen->sample ? chosen->sample->time_ns : process->end_ns) - process->start_ns);
    ARRAY_EACH(book, chosen->gpus) *ARRAY_ADD(&attribution->report->arena, books->gpus) = *book;
    ARRAY_SORT(books->gpus, by_device);
}

void books_draw_up(struct attribution *attribution, struct process_summary *summary) {
    const struct process *process = attribution->process;
    struct books *books = &summary->books;
    sample_array timed = timed_samples(attribution->scratch, process);
    const struct sample *last = timed.count ? timed.items[timed.count - 1] : NULL;
    books->descriptors = last && last->descriptors > 0 ? last->descriptors : -1;
    if (process->tool != TOOL_CULEAK) return;
    add_gpus(attribution, summary, timed);
    ARRAY_EACH(part, process->parts) books->host_bytes[part->part] = part->bytes;
    books->host_moment = process->parts.count ? MOMENT_END : MOMENT_NONE;
    books->host_seconds = seconds_of(process->parts_ns - process->start_ns);
    books->copied_bytes = last ? last->copied_bytes : 0;
}
