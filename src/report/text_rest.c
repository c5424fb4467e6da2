/* The folded part of the text report. A correct program's whole report must fit in ten lines. */
#include "base/units.h"
#include "report/page.h"
#include "report/phrases.h"

enum { SHOWN_OPEN = 10, SHOWN_UPSTREAM = 3, SHOWN_MODULES = 4, MINOR_BYTES = 16 << 10 };

/* Findings that share a line. The first is the largest. */
struct group {
    const struct finding *first;
    int64_t host_bytes, gpu_bytes, count;
    struct growth growth;
};
typedef ARRAY(struct group) group_array;

static bool is_users_open(const struct finding *finding) {
    if (finding->verdict != VERDICT_HELD || finding->owner != OWNER_PROGRAM ||
        finding->state == STATE_RELEASED)
        return false;
    return !kind_has(finding->kind, KIND_HOST_MEMORY) || finding->state == STATE_POSSIBLE ||
           finding->state == STATE_UNSCANNED;
}

static void put_open(struct page *page) {
    size_t count = 0;
    ARRAY_EACH(finding, page->report->findings) {
        if (finding->is_aside || !is_users_open(finding) || count++ >= SHOWN_OPEN) continue;
        const struct place *place = stack_main_place(finding->stack);
        if (count == 1) PAGE_LINE(page, TONE_STRONG, "Yours, still open");
        PAGE_LINE(page, TONE_PLAIN, "  %s, from %s in %s%s%s. %s", phrase_title(page->arena, finding, false),
                  finding->call ? finding->call : "calls", place && place->function ? place->function : "",
                  place && place->function ? " at " : "", place_location(page->arena, place),
                  finding->explanation);
    }
    if (count > SHOWN_OPEN) PAGE_LINE(page, TONE_PLAIN, "  ... and %zu more", count - SHOWN_OPEN);
}

static uint64_t group_key(const struct finding *finding) {
    if (finding->verdict == VERDICT_HARMLESS)
        return hash_text(finding->state == STATE_LOST ? hash_text(0, finding->module) : 1, finding->known);
    bool stands_alone = finding->growth.trend == TREND_RISING || finding->is_failed_release;
    return hash_text(hash_text(finding->verdict + 8ull * stands_alone, finding->module),
                     stands_alone ? finding->trigger : NULL);
}

static int by_importance(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    int order = COMPARE(a->first->verdict, b->first->verdict);
    if (!order)
        order = COMPARE(b->first->growth.trend == TREND_RISING, a->first->growth.trend == TREND_RISING);
    return order ? order : COMPARE(b->host_bytes + b->gpu_bytes, a->host_bytes + a->gpu_bytes);
}

static group_array make_groups(struct page *page) {
    group_array groups = {0};
    struct map links = {0};
    ARRAY_EACH(finding, page->report->findings) {
        bool is_gone = finding->verdict == VERDICT_HELD &&
                       (finding->state == STATE_RELEASED || finding->state == STATE_RECLAIMED);
        if (finding->verdict <= VERDICT_GROWING || finding->is_aside || is_users_open(finding) || is_gone ||
            finding->kind == KIND_TENSOR || finding->is_pool)
            continue;
        uint64_t *link = map_at(page->arena, &links, group_key(finding));
        if (!*link) ARRAY_ADD(page->arena, groups)->first = finding, *link = groups.count;
        struct group *group = ROW(groups, *link);
        *(kind_has(finding->kind, KIND_ON_DEVICE) ? &group->gpu_bytes : &group->host_bytes) +=
            finding->amount.bytes;
        ARRAY_EACH(included, finding->includes)
            *(kind_has(included->kind, KIND_ON_DEVICE) ? &group->gpu_bytes : &group->host_bytes) +=
                included->amount.bytes;
        group->count += finding->amount.count;
        growth_add(&group->growth, &finding->growth);
    }
    ARRAY_SORT(groups, by_importance);
    return groups;
}

static const char *describe(struct arena *arena, const struct group *group) {
    const struct finding *first = group->first;
    const char *rate = phrase_rate(arena, &group->growth), *text = first->explanation;
    if (first->verdict == VERDICT_HELD && first->owner == OWNER_NVIDIA)
        text = arena_format(arena, "start-up state%s%s; %s", first->trigger ? " from " : "",
                            first->trigger ? first->trigger : "",
                            first->state == STATE_UNSCANNED ? "not scanned" : "does not grow");
    else if (first->verdict == VERDICT_HELD)
        text = arena_format(arena, "%s %s", units_of(arena, group->count, "allocation"),
                            first->state == STATE_UNSCANNED ? "still open" : "still in use");
    if (group->gpu_bytes)
        text = arena_format(arena, "%s (%s of it on the GPU)", text,
                            units_bytes(arena, (double)group->gpu_bytes));
    return rate ? arena_format(arena, "%s. %s", rate, text) : text;
}

static void put_line(struct page *page, enum verdict verdict, int64_t bytes, const char *module,
                     const char *text) {
    page_put(page, verdict == VERDICT_UPSTREAM ? TONE_WARNING : TONE_FAINT, "  %-8s", verdict_names[verdict]);
    PAGE_LINE(page, TONE_PLAIN, " %9s  %s%s%s", units_bytes(page->arena, (double)bytes), module ? module : "",
              module ? ": " : "", text);
}

static void put_group(struct page *page, const struct group *group) {
    const struct finding *first = group->first;
    put_line(page, first->verdict, group->host_bytes + group->gpu_bytes, first->module,
             describe(page->arena, group));
    if (!first->known || first->state != STATE_LOST || !first->evidence.count) return;
    page_put(page, TONE_FAINT, "%22sProof:", "");
    ARRAY_EACH(evidence, first->evidence)
        page_put(page, TONE_FAINT, " %s%s", *evidence,
                 evidence + 1 < first->evidence.items + first->evidence.count ? ";" : ".");
    page_end_line(page);
}

/* Several groups of one verdict on one line. */
struct remainder {
    int64_t bytes;
    size_t count;
    const char *names;
};

static void add_to_remainder(struct arena *arena, struct remainder *remainder, const struct group *group) {
    const char *name = group->first->verdict == VERDICT_HARMLESS ? group->first->known : group->first->module;
    remainder->bytes += group->host_bytes + group->gpu_bytes;
    if (name && remainder->count++ < 4)
        remainder->names = remainder->names ? arena_format(arena, "%s, %s", remainder->names, name) : name;
}

static void put_remainder(struct page *page, enum verdict verdict, struct remainder remainder) {
    if (!remainder.count || (verdict == VERDICT_HELD && !remainder.bytes)) return;
    put_line(page, verdict, remainder.bytes, NULL,
             remainder.count > 4
                 ? arena_format(page->arena, "%s and %zu more", remainder.names, remainder.count - 4)
                 : remainder.names);
}

static void put_groups(struct page *page, group_array groups) {
    bool has_heading = false;
    for (enum verdict verdict = VERDICT_UPSTREAM; verdict <= VERDICT_HELD; verdict++) {
        struct remainder remainder = {0};
        size_t shown = 0;
        ARRAY_EACH(group, groups) {
            const struct finding *first = group->first;
            if (first->verdict != verdict || (verdict == VERDICT_HELD && first->owner == OWNER_PROGRAM))
                continue;
            if (!has_heading) has_heading = true, PAGE_LINE(page, TONE_STRONG, "Not yours");
            bool is_worth_a_line =
                verdict == VERDICT_UPSTREAM
                    ? shown < SHOWN_UPSTREAM || (first->growth.trend == TREND_RISING && shown < SHOWN_OPEN)
                : verdict == VERDICT_HARMLESS
                    ? first->state == STATE_LOST || first->is_failed_release
                    : shown < SHOWN_MODULES - 1 &&
                          (shown == 0 || group->host_bytes + group->gpu_bytes >= MINOR_BYTES);
            if (is_worth_a_line)
                shown++, put_group(page, group);
            else
                add_to_remainder(page->arena, &remainder, group);
        }
        put_remainder(page, verdict, remainder);
    }
}

static void put_users_blocks(struct page *page, group_array groups) {
    ARRAY_EACH(group, groups)
        if (group->first->verdict == VERDICT_HELD && group->first->owner == OWNER_PROGRAM)
            PAGE_LINE(page, TONE_PLAIN, "Still reachable: %s in %s of %s",
                      units_bytes(page->arena, (double)group->host_bytes),
                      units_of(page->arena, group->count, "block"),
                      group->first->module ? group->first->module : "generated code");
}

static void put_doubts(struct page *page) {
    const struct finding *largest = NULL;
    int64_t count = 0;
    ARRAY_EACH(finding, page->report->findings) {
        if (!finding->growth.is_doubtful || finding->verdict != VERDICT_HELD ||
            finding->owner != OWNER_PROGRAM || finding->is_aside)
            continue;
        if (!count++ || finding->amount.bytes > largest->amount.bytes) largest = finding;
    }
    if (largest)
        PAGE_LINE(page, TONE_WARNING, "Too short to tell whether %s of yours %s, %s %s. Run for longer.",
                  units_of(page->arena, count, "noisy site"), count == 1 ? "grows" : "grow",
                  count == 1 ? "at" : "the largest at",
                  place_location(page->arena, stack_main_place(largest->stack)));
}

static void put_helpers(struct page *page) {
    int64_t helpers = 0, blamed = 0;
    struct remainder names = {0};
    ARRAY_EACH(process, page->report->processes) {
        if (!process->is_aside) continue;
        helpers++;
        const char *name = path_file_name(process->program);
        if (names.count < 4 && !(names.names && strstr(names.names, name)))
            names.names = names.count++ ? arena_format(page->arena, "%s, %s", names.names, name) : name;
    }
    ARRAY_EACH(finding, page->report->findings)
        blamed += finding->is_aside && finding->verdict <= VERDICT_GROWING;
    if (helpers)
        PAGE_LINE(page, TONE_FAINT, "Set aside: %s that used no CUDA (%s)%s",
                  units_of(page->arena, helpers, "helper process"), names.names,
                  blamed ? arena_format(page->arena, ", with %s that --all lists",
                                        units_of(page->arena, blamed, "finding"))
                         : "");
}

void page_rest(struct page *page) {
    group_array groups = make_groups(page);
    put_open(page);
    put_users_blocks(page, groups);
    put_doubts(page);
    put_groups(page, groups);
    put_helpers(page);
}

static void put_figures(struct page *page, const char *label, const struct memory_figures *figures,
                        const char *measure, const char *problem) {
    struct arena *arena = page->arena;
    page_put(page, TONE_FAINT, "%s %s tracked", label, units_bytes(arena, (double)figures->tracked_bytes));
    if (figures->idle_bytes)
        page_put(page, TONE_FAINT, " + %s idle in pools", units_bytes(arena, (double)figures->idle_bytes));
    if (figures->measured_bytes < 0) {
        if (problem) page_put(page, TONE_FAINT, " (%s)", problem);
        return;
    }
    page_put(page, TONE_FAINT, " + %s not attributed", units_bytes(arena, (double)figures->other_bytes));
    if (figures->other_trend.trend == TREND_RISING)
        page_put(page, TONE_WARNING, " (rising by %s a second)",
                 units_bytes(arena, figures->other_trend.bytes_per_second));
    page_put(page, TONE_FAINT, ", of %s %s", units_bytes(arena, (double)figures->measured_bytes), measure);
}

void page_memory(struct page *page) {
    const struct process_summary *process = report_main_process(page->report);
    if (!process || (!process->uses_cuda && process->host_memory.other_trend.trend != TREND_RISING &&
                     !page->style->lists_all))
        return;
    put_figures(page, "Memory: host", &process->host_memory, "resident", NULL);
    if (process->uses_cuda)
        put_figures(page, "; GPU", &process->gpu_memory, "by NVML", process->nvml_problem);
    page_end_line(page);
}
