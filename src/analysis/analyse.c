/* Turns a process's sites and scan results into findings, one per mistake. */
#include <math.h>

#include "analysis/judge.h"
#include "analysis/pools.h"
#include "analysis/scripts.h"
#include "analysis/summary.h"
#include "base/files.h"

enum { STATE_COUNT = STATE_UNSCANNED + 1, MAX_NESTING = 16, MAX_PATH_STEPS = 16 };

struct site_view {
    const struct site *site;
    struct origin origin;
    struct growth growth;
    const struct point *points;
    size_t point_count;
    struct finding *findings[STATE_COUNT];
    bool only_nvidia_points;
    struct amount open;       /* In all of its findings. */
    struct amount unreleased; /* By releases that came after shutdown. */
};

struct analyser {
    struct report *report;
    const struct process *process;
    const struct process_summary *summary;
    struct origins origins;
    struct arena *scratch;
    struct site_view *views; /* By link. */
    bool in_interpreter;
};

static void add_amount(struct amount *sum, struct amount amount) {
    sum->count += amount.count;
    sum->bytes += amount.bytes;
}

static struct root_path path_of(struct analyser *analyser, int64_t link) {
    const struct process *process = analyser->process;
    struct root_path path = {0};
    for (; link; link = ROW(process->trails, link)->parent) {
        const struct trail *trail = ROW(process->trails, link);
        if (trail->root == ROOT_NONE) {
            /* Paths share their steps, so one can be as long as there are sites. An empty step ends it. */
            if (path.steps.count > MAX_PATH_STEPS) continue;
            const struct site_view *view =
                trail->site && path.steps.count < MAX_PATH_STEPS ? &analyser->views[trail->site] : NULL;
            *ARRAY_ADD(analyser->scratch, path.steps) =
                view ? (struct path_step){(enum kind)view->site->kind, stack_main_place(view->origin.stack)}
                     : (struct path_step){0};
            continue;
        }
        const struct frame *variable = trail->variable ? ROW(process->frames, trail->variable) : NULL;
        path.root = (enum root)trail->root;
        path.name =
            report_text_copy(analyser->report, variable && variable->line_count
                                                   ? ROW(process->lines, variable->first_line)->function
                                                   : trail->thread);
        if (variable && variable->module)
            path.module = report_text_copy(analyser->report,
                                           path_file_name(ROW(process->modules, variable->module)->path));
    }
    for (size_t i = 0; i < path.steps.count / 2; i++) {
        struct path_step kept = path.steps.items[i];
        path.steps.items[i] = path.steps.items[path.steps.count - 1 - i];
        path.steps.items[path.steps.count - 1 - i] = kept;
    }
    return path;
}

static struct finding new_finding(const struct site_view *view, enum state state) {
    const struct origin *origin = &view->origin;
    return (struct finding){.kind = (enum kind)view->site->kind,
                            .state = state,
                            .owner = origin->owner,
                            .module = origin->module,
                            .call = origin->call,
                            .release = origin->release,
                            .trigger = origin->trigger,
                            .device = (int)view->site->device,
                            .stack = origin->stack,
                            .in_job = origin->in_job,
                            .seconds_until_full = -1,
                            .summed_sites = view->site->summed_sites};
}

static struct finding *add_to_finding(struct analyser *analyser, struct site_view *view, enum state state,
                                      struct amount amount) {
    struct finding **finding = &view->findings[state];
    if (!*finding) *(*finding = ARENA_NEW(analyser->scratch, struct finding, 1)) = new_finding(view, state);
    add_amount(&(*finding)->amount, amount);
    add_amount(&view->open, amount);
    return *finding;
}

static void count_total(struct analyser *analyser, const struct site *site, int column,
                        struct amount amount) {
    add_amount(&analyser->report->totals[site->kind][column], amount);
}

static void include(struct analyser *analyser, struct finding *finding, const struct site *site,
                    struct amount amount) {
    finding_include(analyser->scratch, finding,
                    (struct included){(enum kind)site->kind, (int)site->device, amount});
}

/* The scan's answer, corrected by what only analysis knows. */
static enum reach reach_of(const struct analyser *analyser, const struct site_view *view,
                           const struct result *result) {
    const struct site *site = view->site;
    if (!kind_has((enum kind)site->kind, KIND_HOST_MEMORY) && view->origin.owner == OWNER_NVIDIA)
        return REACH_REACHABLE;
    /* A pool knows all of its segments and tensors, if only as integers of an interpreter's. */
    if (site->flags & (SITE_IGNORED | SITE_POOL_SEGMENT) || site->kind == KIND_TENSOR) return REACH_REACHABLE;
    if (view->unreleased.count >= result->count && result->reach <= REACH_INDIRECT) return REACH_REACHABLE;
    bool ended_normally = analyser->process->ending == END_EXIT;
    if (site->flags & SITE_UNSCANNABLE && view->origin.owner == OWNER_PROGRAM && ended_normally)
        return REACH_LOST;
    return (enum reach)result->reach;
}

/* Folding must not pass the program's loss off as somebody else's. */
static bool can_fold_into(const struct site_view *leader, const struct site_view *view) {
    return leader->findings[STATE_LOST] && !(leader->site->flags & SITE_EMERGENCY_POOL) &&
           (leader->origin.owner == OWNER_PROGRAM || view->origin.owner > leader->origin.owner ||
            (view->origin.owner == leader->origin.owner &&
             (view->site->kind == KIND_HOST || leader->site->kind != KIND_HOST)));
}

static void add_results(struct analyser *analyser, bool indirect_ones) {
    static const enum state states[] = {STATE_LOST, STATE_LOST, STATE_POSSIBLE, STATE_REACHABLE};
    ARRAY_EACH(result, analyser->process->results) {
        struct site_view *view = &analyser->views[result->site];
        enum reach reach = reach_of(analyser, view, result);
        if ((reach == REACH_INDIRECT) != indirect_ones) continue;
        struct amount amount = {result->count, result->bytes};
        count_total(analyser, view->site, (int)reach, amount);
        if (indirect_ones && result->leader && can_fold_into(&analyser->views[result->leader], view)) {
            include(analyser, analyser->views[result->leader].findings[STATE_LOST], view->site, amount);
            continue;
        }
        struct finding *finding = add_to_finding(analyser, view, states[reach], amount);
        finding->thread_exited |= (result->flags & RESULT_THREAD_EXITED) != 0;
        if (!result->trail || reach < REACH_POSSIBLE) continue;
        finding->held_by = path_of(analyser, result->trail);
        finding->interior = (enum interior)result->interior;
        finding->interior_offset = result->interior_offset;
        view->only_nvidia_points |= (result->flags & RESULT_ONLY_NVIDIA) != 0;
    }
}

static void add_unscanned(struct analyser *analyser, struct site_view *view) {
    const struct site *site = view->site;
    struct amount amount = {site->count, site->bytes};
    bool is_reclaimed = site->flags & SITE_RECLAIMED;
    if (site->count > 0 && (is_reclaimed || !analyser->process->is_scanned)) {
        add_to_finding(analyser, view, is_reclaimed ? STATE_RECLAIMED : STATE_UNSCANNED, amount);
        count_total(analyser, site, is_reclaimed ? TOTAL_RECLAIMED : TOTAL_UNSCANNED, amount);
    }
    bool is_worth_showing =
        view->growth.trend == TREND_RISING || (view->growth.grew && view->origin.owner == OWNER_PROGRAM);
    if (site->count <= 0 && is_worth_showing)
        add_to_finding(analyser, view, STATE_RELEASED,
                       (struct amount){view->growth.peak_count, view->growth.peak_bytes});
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
    /* Its growth is only a shadow of the handle's. */
    if (handle->growth.trend == TREND_RISING || handle->site->count * 2 > handle->site->allocations) {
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
            if (of != STATE_RELEASED) include(analyser, whole, view->site, taken);
            add_amount(&rest, (struct amount){-taken.count, -taken.bytes});
            handles_left -= whole->amount.count;
        }
        if (!handle->findings[STATE_RELEASED]) view->findings[state] = NULL;
    }
}

static void add_curve(struct analyser *analyser, const struct site_view *view, struct finding *finding) {
    const struct process *process = analyser->process;
    /* The series that says most about it: time, unless the run was too short for that. */
    int64_t best = 0, best_count = 0, count = 0;
    for (size_t i = 0; i < view->point_count; i++) {
        int64_t series = ROW(process->samples, view->points[i].sample)->series;
        count = i && ROW(process->samples, view->points[i - 1].sample)->series == series ? count + 1 : 1;
        if (count >= best_count ||
            (ROW(process->series, series)->source == SERIES_TIME && count >= TREND_MIN_CYCLES))
            best = series, best_count = count;
    }
    for (const struct point *point = view->points; point && point < view->points + view->point_count;
         point++) {
        const struct sample *sample = ROW(process->samples, point->sample);
        if (sample->series == best)
            *ARRAY_ADD(analyser->scratch, finding->curve) =
                (struct curve_point){(double)sample->time_ns / SECOND_NS, {point->count, point->bytes}};
    }
    if (!finding->curve.count && view->site->first_seen_ns)
        *ARRAY_ADD(analyser->scratch, finding->curve) =
            (struct curve_point){(double)view->site->first_seen_ns / SECOND_NS, finding->amount};
}

static void publish(struct analyser *analyser, struct finding *finding) {
    const struct process *process = analyser->process;
    finding_identify(finding);
    *ARRAY_ADD(analyser->scratch, finding->shares) = (struct share){
        (int)process->pid, (int)process->rank, hash_text(0, process->program), finding->amount};
    report_add_finding(analyser->report, finding);
}

static void conclude(struct analyser *analyser, const struct site_view *view, struct finding *finding) {
    finding->growth = view->growth;
    finding->growth.cycle = report_text_copy(analyser->report, view->growth.cycle);
    /* A site's growth belongs to its larger part, and a pile of reclaimed resources takes up nothing. */
    bool is_minor_part = finding->state != STATE_LOST && finding->amount.count * 4 < view->open.count;
    if (finding->growth.trend == TREND_RISING &&
        (is_minor_part || (finding->state == STATE_RECLAIMED &&
                           (finding->owner != OWNER_PROGRAM || !kind_is_memory(finding->kind)))))
        finding->growth = (struct growth){.trend = TREND_BOUNDED};
    /* Starting the driver, or importing a module, allocates steadily for a second or two. */
    if (finding->growth.trend == TREND_RISING && finding->growth.is_brief &&
        finding->owner != OWNER_PROGRAM && finding->state != STATE_LOST)
        finding->growth = (struct growth){0};
    if (finding->growth.trend == TREND_RISING && finding->state != STATE_RECLAIMED &&
        (kind_has(finding->kind, KIND_ON_DEVICE) || finding->kind == KIND_TENSOR))
        finding->seconds_until_full = summary_seconds_until_full(
            analyser->process, analyser->summary, finding->device, finding->growth.bytes_per_second);
    struct facts facts = {analyser->scratch,
                          &view->origin,
                          (unsigned)view->site->flags,
                          view->site->evidence_offset,
                          analyser->in_interpreter,
                          view->only_nvidia_points && finding->state == STATE_POSSIBLE,
                          analyser->summary->driver_name,
                          path_file_name(analyser->process->program)};
    script_claim_growth(finding);
    judge_finding(analyser->report, finding, &facts);
    if (finding->verdict <= VERDICT_UPSTREAM || finding->owner == OWNER_PROGRAM || finding->kind != KIND_HOST)
        add_curve(analyser, view, finding);
    publish(analyser, finding);
}

static void add_failed_release(struct analyser *analyser, const struct misuse *misuse) {
    const struct site_view *meant = misuse->meant_site ? &analyser->views[misuse->meant_site] : NULL;
    struct finding finding = new_finding(&analyser->views[misuse->site], STATE_RELEASED);
    if (misuse->mistake == MISTAKE_SHUTDOWN && finding.owner == OWNER_NVIDIA) return;
    finding.is_failed_release = true;
    finding.mistake = (enum mistake)misuse->mistake;
    finding.error = (int)misuse->error;
    finding.amount = (struct amount){misuse->count, misuse->bytes};
    finding.growth.trend = misuse->count == 1 ? TREND_ONCE : TREND_UNKNOWN;
    finding.first_release_stack = origin_stack(&analyser->origins, misuse->first_release_stack);
    if (meant) {
        finding.kind = (enum kind)meant->site->kind;
        finding.device = (int)meant->site->device;
        finding.release = meant->origin.release;
        finding.allocation_stack = meant->origin.stack;
        for (int state = STATE_COUNT; state-- > 0 && finding.mistake != MISTAKE_TWICE;)
            if (meant->findings[state])
                finding.state = (enum state)state, finding.leak_key = meant->findings[state]->key;
        /* The context may have taken back what the release left open. */
        for (size_t i = 1;
             !finding.leak_key && finding.mistake != MISTAKE_TWICE && i <= analyser->process->sites.count;
             i++) {
            const struct finding *reclaimed = analyser->views[i].findings[STATE_RECLAIMED];
            if (reclaimed && analyser->views[i].site->stack == meant->site->stack)
                finding.state = STATE_RECLAIMED, finding.leak_key = reclaimed->key;
        }
    }
    judge_failed_release(analyser->report, &finding, meant ? &meant->origin : NULL, misuse->offset);
    publish(analyser, &finding);
}

static void view_sites(struct analyser *analyser) {
    const struct process *process = analyser->process;
    const struct point *point = process->points.items;
    for (size_t link = 1, used = 0; link <= process->sites.count; link++) {
        struct site_view *view = &analyser->views[link];
        view->site = ROW(process->sites, link);
        view->origin = origin_of_site(&analyser->origins, view->site);
        view->points = point ? point + used : NULL;
        while (point && used < process->points.count && point[used].site == (int64_t)link)
            used++, view->point_count++;
        view->growth = growth_of_site(process, view->site, view->points, view->point_count);
        if (view->growth.trend == TREND_RISING &&
            pools_is_self_limiting(&view->origin, (enum kind)view->site->kind))
            view->growth = (struct growth){.trend = TREND_BOUNDED};
    }
    ARRAY_EACH(misuse, process->misuses)
        if (misuse->mistake == MISTAKE_SHUTDOWN)
            analyser->views[misuse->meant_site].unreleased.count += misuse->count;
}

static void separate_pools(struct analyser *analyser, struct site_view *first, struct site_view *end) {
    pool_array pools = {0};
    const char *note = NULL;
    for (struct site_view *view = first; view < end; view++) {
        if (!note) note = pools_hidden_note(&view->origin, view->site);
        for (int state = 0; state < STATE_COUNT && view->site->flags & SITE_POOL_SEGMENT; state++) {
            if (view->findings[state]) pools_add_segments(analyser->scratch, &pools, view->findings[state]);
            view->findings[state] = NULL;
        }
    }
    pools_settle(analyser->report, analyser->process, &pools);
    ARRAY_EACH(pool, pools) publish(analyser, &pool->finding);
    struct report *report = analyser->report;
    ARRAY_EACH(known, analyser->process->notes)
        if (text_is(known->text, note)) return;
    ARRAY_EACH(known, report->notes)
        if (*known == note) return;
    if (note) *ARRAY_ADD(&report->arena, report->notes) = note;
}

static void fold_bookkeeping(struct analyser *analyser, struct site_view *first, struct site_view *end) {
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
            include(analyser, leader, view->site, (*part)->amount);
            *part = NULL;
        }
    }
}

static void add_process(struct report *report, const struct process *process) {
    SCRATCH_ARENA(scratch);
    struct analyser analyser = {.report = report,
                                .process = process,
                                .scratch = &scratch,
                                .views = ARENA_NEW(&scratch, struct site_view, process->sites.count + 1)};
    struct site_view *first = analyser.views + 1, *end = first + process->sites.count;
    origins_init(&analyser.origins, report, process, &scratch);
    analyser.summary = summary_add(&analyser.origins);
    ARRAY_EACH(module, process->modules) analyser.in_interpreter |= module->maker == MAKER_INTERPRETER;
    view_sites(&analyser);
    add_results(&analyser, false);
    add_results(&analyser, true);
    for (struct site_view *view = first; view < end; view++) add_unscanned(&analyser, view);
    for (struct site_view *view = first, *handle; view < end; view++)
        if ((handle = handle_behind(&analyser, view))) fold_into_handle(&analyser, view, handle);
    separate_pools(&analyser, first, end);
    fold_bookkeeping(&analyser, first, end);
    for (const struct site_view *view = first; view < end; view++)
        for (int state = 0; state < STATE_COUNT; state++)
            if (view->findings[state]) conclude(&analyser, view, view->findings[state]);
    ARRAY_EACH(misuse, process->misuses) add_failed_release(&analyser, misuse);
}

void report_add_capture(struct report *report, const struct capture *capture) {
    ARRAY_EACH(process, capture->processes) add_process(report, process);
}
