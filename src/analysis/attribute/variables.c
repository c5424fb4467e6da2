/* Gives each site the Python variable that holds most of it. */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"

static struct variable variable_of(struct report *report, const struct path_row *row) {
    const char *texts[PATH_TEXT_COUNT] = {row->holder, row->whole, row->scope, row->container,
                                          row->item,   row->shape, row->cycle};
    struct variable variable = {.ways = (unsigned)row->ways,
                                .containers = row->containers,
                                .length = row->length,
                                .bytes = row->bytes};
    for (int i = 0; i < PATH_TEXT_COUNT; i++) variable.texts[i] = report_text_copy(report, texts[i]);
    return variable;
}

static bool is_of_failure(const struct path_row *row) { return row->ways & WAY_OUT_OF_MEMORY; }

/* An early look finds a site's first few blocks in whichever variable is working on them. Any look may find a
 * little in the locals of a library's function. */
static bool is_passing(const struct path_row *row, const struct site_view *view) {
    if (row->ways & WAY_LIBRARY && row->scope && row->bytes < MATTERING_BYTES &&
        !kind_is_cudas((enum kind)view->site->kind))
        return true;
    return row->length <= 1 && row->count < MIN_CYCLES && !row->cycle && !(row->ways & WAY_GRAPH) &&
           (double)row->count < MINOR_PART_SHARE * (double)view->history->peak.count;
}

static uint64_t path_key(const struct path_row *row) {
    return identity_with_text(identity_with_text(0, row->whole), row->scope);
}

static bool leads_to_items(const struct path_row *row) {
    return row->whole && text_is(strrchr(row->whole, '['), "[*]");
}

/* One path may lead to many containers of tensors, of which each site fills only some. */
static void count_containers(struct attribution *attribution, const struct path_row **largest) {
    struct map counts = {0}, lengths = {0};
    for (int is_counted = 0; is_counted <= 1; is_counted++)
        ARRAY_EACH(row, attribution->process->paths) {
            struct site_view *view = &attribution->views[row->site];
            if (largest[2 * row->site] != row || view->site->kind != KIND_TENSOR || !view->variable ||
                row->length < 1 || !leads_to_items(row))
                continue;
            uint64_t *count = map_at(attribution->scratch, &counts, path_key(row)),
                     *length = map_at(attribution->scratch, &lengths, path_key(row));
            if (!is_counted) *count += (uint64_t)row->count;
            if ((uint64_t)row->length > *length) *length = (uint64_t)row->length;
            int64_t containers = (int64_t)((*count + *length / 2) / *length);
            if (is_counted && containers > row->containers) view->variable->containers = containers;
        }
}

void variables_settle(struct attribution *attribution) {
    struct report *report = attribution->report;
    const struct process *process = attribution->process;
    const struct path_row **largest =
        ARENA_NEW(attribution->scratch, const struct path_row *, 2 * (process->sites.count + 1));
    ARRAY_EACH(row, process->paths) {
        const struct path_row **best = &largest[2 * row->site + is_of_failure(row)];
        if (!*best || amount_size((struct amount){row->count, row->bytes}) >
                          amount_size((struct amount){(*best)->count, (*best)->bytes}))
            *best = row;
        if (!is_of_failure(row)) attribution->views[row->site].seen_bytes += row->bytes;
    }
    ARRAY_EACH(row, process->paths) {
        struct site_view *view = &attribution->views[row->site];
        if (largest[2 * row->site + is_of_failure(row)] != row ||
            (!is_of_failure(row) && is_passing(row, view)))
            continue;
        struct variable *variable = ARENA_NEW(&report->arena, struct variable, 1);
        *variable = variable_of(report, row);
        variable->is_outdated =
            !is_of_failure(row) &&
            (double)view->seen_bytes < LAST_PART_SHARE * (double)view->history->peak.bytes;
        if (is_of_failure(row)) view->variable_at_failure = variable;
        if (!is_of_failure(row) || !view->variable) view->variable = variable;
    }
    count_containers(attribution, largest);
    ARRAY_EACH(tally, process->tallies) attribution->views[tally->site].tallies[tally->meaning] = tally;
}

/* A container's own storage goes with its keys and items. */
uint64_t variable_key(const struct variable *variable) {
    static const char *const steps[] = {"[*]", ".keys()"};
    const char *path = variable->texts[PATH_HOLDER];
    size_t length = path ? strlen(path) : 0;
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        for (size_t step = strlen(steps[i]); length > step && !strncmp(path + length - step, steps[i], step);)
            length -= step;
    SCRATCH_ARENA(arena);
    uint64_t scope = identity_with_text(identity_with_text(0, "variable"), variable->texts[PATH_SCOPE]);
    return identity_with_text(scope, path ? arena_copy_part(&arena, path, length) : NULL);
}

/* A site that has grown since it was last seen is shared out as it was then. */
void variables_list(struct attribution *attribution, struct process_summary *summary) {
    struct report *report = attribution->report;
    struct map links = {0};
    ARRAY_EACH(row, attribution->process->paths) {
        const struct site_view *view = &attribution->views[row->site];
        /* Any object may happen to be a sample, which then stands for far more than it is. */
        bool is_lone_sample = view->site->kind == KIND_OBJECT && row->bytes == SAMPLE_PERIOD_BYTES;
        if (!row->whole || !row->bytes || is_of_failure(row) || is_lone_sample) continue;
        uint64_t *link = map_at(attribution->scratch, &links, path_key(row));
        if (!*link) {
            *ARRAY_ADD(&report->arena, summary->variables) = variable_of(report, row);
            ROW(summary->variables, *link = summary->variables.count)->bytes = 0;
        }
        int64_t last_bytes = view->history->at_shutdown.bytes;
        double factor = last_bytes > view->seen_bytes ? (double)last_bytes / (double)view->seen_bytes : 1;
        ROW(summary->variables, *link)->bytes += (int64_t)((double)row->bytes * factor);
    }
}
