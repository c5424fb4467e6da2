/* Sorts what each site holds into findings by its state, and counts the totals. */
#include "analysis/analyser.h"

enum { MAX_PATH_STEPS = 16 };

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
                view ? (struct path_step){(enum kind)view->site->kind, view->origin.main_place}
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

struct finding results_new_finding(const struct site_view *view, enum state state) {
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
                            .summed_sites = view->site->summed_sites};
}

static struct finding *add_to_finding(struct analyser *analyser, struct site_view *view, enum state state,
                                      struct amount amount) {
    struct finding **finding = &view->findings[state];
    if (!*finding)
        *(*finding = ARENA_NEW(analyser->scratch, struct finding, 1)) = results_new_finding(view, state);
    amount_add(&(*finding)->amount, amount);
    amount_add(&view->open, amount);
    return *finding;
}

static void count_total(struct analyser *analyser, const struct site *site, int column,
                        struct amount amount) {
    amount_add(&analyser->report->totals[site->kind][column], amount);
}

/* The scan's answer, corrected by what only analysis knows. */
static enum reach reach_of(const struct analyser *analyser, const struct site_view *view,
                           const struct result *result) {
    const struct site *site = view->site;
    if (!kind_has((enum kind)site->kind, KIND_HOST_MEMORY) && view->origin.owner == OWNER_NVIDIA)
        return REACH_REACHABLE;
    /* A pool knows all of its segments and tensors, if only as integers of an interpreter's. */
    if (site->flags & (SITE_IGNORED | SITE_POOL_SEGMENT) || site->kind == KIND_TENSOR) return REACH_REACHABLE;
    bool ended_normally = analyser->process->ending == END_EXIT;
    enum reach reach = site->flags & SITE_UNSCANNABLE && view->origin.owner == OWNER_PROGRAM && ended_normally
                           ? REACH_LOST
                           : (enum reach)result->reach;
    /* With fewer late releases than it has open, they may all have been for the ones that are not lost. */
    bool was_all_released = view->late_releases && view->late_releases >= site->count;
    return was_all_released && reach <= REACH_INDIRECT ? REACH_REACHABLE : reach;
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
            fold_amount(analyser, analyser->views[result->leader].findings[STATE_LOST], view->site, amount,
                        NULL);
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
        growth_may_rise(&view->growth) || (view->growth.grew && view->origin.owner == OWNER_PROGRAM);
    if (site->count <= 0 && is_worth_showing)
        add_to_finding(analyser, view, STATE_RELEASED,
                       (struct amount){view->growth.peak_count, view->growth.peak_bytes});
}

void results_add(struct analyser *analyser) {
    add_results(analyser, false);
    add_results(analyser, true);
    for (size_t link = 1; link <= analyser->process->sites.count; link++)
        add_unscanned(analyser, &analyser->views[link]);
}
