/* Sorts what each site holds into findings by its state. */
#include "analysis/attribute/attribution.h"
#include "analysis/thresholds.h"
#include "catalog/makers.h"
#include "catalog/runtimes.h"

enum { MAX_PATH_STEPS = 16 };

static struct root_path path_of(struct attribution *attribution, int64_t link) {
    const struct process *process = attribution->process;
    struct root_path path = {0};
    for (; link; link = ROW(process->trails, link)->parent) {
        const struct trail *trail = ROW(process->trails, link);
        if (trail->root == ROOT_NONE) {
            /* Paths share their steps, so one can be as long as there are sites. An empty step ends it. */
            if (path.steps.count > MAX_PATH_STEPS) continue;
            const struct site_view *view =
                trail->site && path.steps.count < MAX_PATH_STEPS ? &attribution->views[trail->site] : NULL;
            *ARRAY_ADD(attribution->scratch, path.steps) =
                view ? (struct path_step){(enum kind)view->site->kind, stack_main_place(view->origin.stack)}
                     : (struct path_step){0};
            continue;
        }
        const struct frame *variable = trail->variable ? ROW(process->frames, trail->variable) : NULL;
        path.root = (enum root)trail->root;
        path.name =
            report_text_copy(attribution->report, variable && variable->line_count
                                                      ? ROW(process->lines, variable->first_line)->function
                                                      : trail->thread);
        if (path.root == ROOT_WAITING && variable && variable->line_count) {
            path.file =
                report_text_copy(attribution->report, ROW(process->lines, variable->first_line)->file);
            path.line = ROW(process->lines, variable->first_line)->number;
        }
        if (variable && variable->module)
            path.module = report_text_copy(attribution->report,
                                           path_file_name(ROW(process->modules, variable->module)->path));
    }
    for (size_t i = 0; i < path.steps.count / 2; i++) {
        struct path_step kept = path.steps.items[i];
        path.steps.items[i] = path.steps.items[path.steps.count - 1 - i];
        path.steps.items[path.steps.count - 1 - i] = kept;
    }
    return path;
}

struct finding *results_new_finding(struct attribution *attribution, const struct site_view *view,
                                    enum state state) {
    const struct origin *origin = &view->origin;
    struct finding *finding = ARENA_NEW(attribution->scratch, struct finding, 1);
    *finding = (struct finding){.entry_key = entry_key_of(view),
                                .facts = {.kind = (enum kind)view->site->kind,
                                          .state = state,
                                          .owner = origin->owner,
                                          .caller = origin->caller,
                                          .excuse = origin->excuse,
                                          .is_ignored = view->site->flags & SITE_IGNORED,
                                          .in_interpreter = attribution->in_interpreter,
                                          .is_in_system_program = origin_is_in_system_program(origin),
                                          .is_in_command = attribution->role == RUN_COMMAND,
                                          .is_drivers = module_is_driver(origin->module) ||
                                                        (origin->trigger && is_cudart_entry(origin->trigger)),
                                          .is_hidden_pool = view->pool_role == POOL_HIDDEN_SEGMENT ||
                                                            (view->pool_role == POOL_PINNED_SEGMENT &&
                                                             !variable_is_named(view->variable)),
                                          .is_sum = view->site->summed_sites && !origin->line,
                                          .is_new_code = is_sum_of_new_code(view)},
                                .module = origin->module,
                                .call = origin->call,
                                .release = origin->release,
                                .trigger = origin->trigger,
                                .device = (int)view->site->device,
                                .stack = origin->stack,
                                .variable = view->variable,
                                .evidence_offset = view->site->evidence_offset,
                                .is_untraced = view->site->flags & SITE_UNSCANNABLE,
                                .is_of_sampled_run = attribution->is_sampled,
                                .is_estimate = view->is_estimate,
                                .in_job = attribution->process->rank >= 0,
                                .summed_sites = view->site->summed_sites};
    return finding;
}

static struct finding *add_to_finding(struct attribution *attribution, struct site_view *view,
                                      enum state state, struct amount amount) {
    if (!view->findings[state]) view->findings[state] = results_new_finding(attribution, view, state);
    amount_add(&view->findings[state]->amount, amount);
    if (state != STATE_RELEASED) amount_add(&view->open, amount);
    return view->findings[state];
}

static const struct pile_site *part_in_pile(const struct site_view *view) {
    static const struct pile_site none;
    return view->history->is_handed_on ? &none
                                       : &view->group->sites[view->measure].items[view->index_in_pile];
}

/* The count is in the object's own block, or in one that the cycle holds. No `delete` would mend it. */
static void note_shared_pointers(struct finding *leader, const struct origin *part) {
    struct stack beneath = {part->stack.places, part->line ? (size_t)(part->line - part->stack.places) : 0};
    if (!leader->is_cycle || !stack_has_function(beneath, runtime_shared_pointer_makers)) return;
    leader->is_shared_cycle = true;
    leader->release = NULL;
}

static void add_direct(struct attribution *attribution, const struct result *result) {
    static const enum state states[] = {
        [REACH_LOST] = STATE_LOST, [REACH_POSSIBLE] = STATE_POSSIBLE, [REACH_REACHABLE] = STATE_REACHABLE};
    struct finding *finding =
        add_to_finding(attribution, &attribution->views[result->site], states[result->reach],
                       (struct amount){result->count, result->bytes});
    finding->thread_exited |= (result->flags & RESULT_THREAD_EXITED) != 0;
    finding->is_cycle |= (result->flags & RESULT_CYCLE) != 0;
    note_shared_pointers(finding, &attribution->views[result->site].origin);
    finding->is_untraced |= (result->flags & RESULT_UNTRACED) != 0;
    finding->was_held_at_shutdown |= (result->flags & RESULT_HELD_AT_SHUTDOWN) != 0;
    finding->facts.has_stale_holder |= result->reach == REACH_POSSIBLE && result->flags & RESULT_STALE_HOLDER;
    if (!result->trail || result->reach < REACH_POSSIBLE) return;
    finding->held_by = path_of(attribution, result->trail);
    finding->interior = (enum interior)result->interior;
    finding->interior_offset = result->interior_offset;
    finding->only_nvidia_points |= result->reach == REACH_POSSIBLE && result->flags & RESULT_ONLY_NVIDIA;
}

static void add_indirect(struct attribution *attribution, const struct result *result) {
    const struct site_view *view = &attribution->views[result->site];
    struct included included = {.kind = (enum kind)view->site->kind,
                                .device = (int)view->site->device,
                                .amount = {result->count, result->bytes}};
    if (view->group == view->lost_group)
        rate_add(&included.rate, part_in_pile(view)->rate, (double)result->count / (double)view->lost.count);
    struct finding *leader = attribution->views[result->leader].findings[STATE_LOST];
    finding_include(attribution->scratch, leader, included);
    if (!view->origin.line) return;
    if (origin_line_key(&view->origin) == leader->entry_key)
        return note_shared_pointers(leader, &view->origin);
    leader->from_elsewhere.bytes += result->bytes;
    if (result->bytes <= leader->from_elsewhere.largest_bytes) return;
    leader->from_elsewhere.largest_bytes = result->bytes;
    leader->from_elsewhere.line = view->origin.line;
}

static void add_unscanned(struct attribution *attribution, struct site_view *view) {
    const struct site *site = view->site;
    struct amount amount = {site->count, site->bytes};
    bool is_reclaimed = site->flags & SITE_RECLAIMED;
    if (site->count <= 0 ||
        (!is_reclaimed && attribution->process->is_scanned && !(site->flags & SITE_UNJUDGED)))
        return;
    add_to_finding(attribution, view, is_reclaimed ? STATE_RECLAIMED : STATE_UNSCANNED, amount);
    amount_add(&attribution->report->totals[site->kind][is_reclaimed ? TOTAL_RECLAIMED : TOTAL_UNSCANNED],
               amount);
}

/* A pile that was freed in the end counts at its peak. Of those that did not rise, only the user's are worth
 * a row. */
static void add_released(struct attribution *attribution, struct site_view *view) {
    const struct site_history *history = view->history;
    bool is_freed = (double)view->site->count < FREED_SHARE * (double)history->peak.count;
    bool had_filled = view->site->count <= 0 && history->varies && !history->is_handed_on &&
                      view->origin.owner == OWNER_PROGRAM &&
                      view->group->growth[view->measure].trend == TREND_BOUNDED;
    if (is_freed && !view->follows_users_pile && (part_in_pile(view)->contributes || had_filled))
        add_to_finding(attribution, view, STATE_RELEASED, history->peak);
}

/* The share of the site's rise that is this finding's. What is left of a freed pile has none, nor has a minor
 * part. */
static double share_of_rise(const struct site_view *view, const struct finding *finding) {
    if (view->findings[STATE_RELEASED]) return finding == view->findings[STATE_RELEASED];
    if (view->group == view->lost_group)
        return finding->facts.state == STATE_LOST ? (double)finding->amount.count / (double)view->lost.count
                                                  : 0;
    int64_t sharing = 0;
    for (struct finding *const *part = view->findings; part < view->findings + STATE_COUNT; part++)
        if (*part && (double)(*part)->amount.count >= MINOR_PART_SHARE * (double)view->open.count)
            sharing += (*part)->amount.count;
    bool is_minor = (double)finding->amount.count < MINOR_PART_SHARE * (double)view->open.count;
    return is_minor || sharing <= 0 ? 0 : (double)finding->amount.count / (double)sharing;
}

static struct growth growth_of(struct attribution *attribution, const struct site_view *view,
                               const struct finding *finding) {
    const struct pile_growth *pile = &view->group->growth[view->measure];
    const struct pile_site *part = part_in_pile(view);
    double share = share_of_rise(view, finding);
    /* What a context took back takes up nothing, so only the user's memory is said to pile up that way. */
    bool is_void = finding->facts.state == STATE_RECLAIMED &&
                   (view->origin.owner != OWNER_PROGRAM || view->measure == MEASURE_HANDLES);
    bool has_history = attribution->process->tool == TOOL_CULEAK || attribution->process->series.count;
    if (view->follows_users_pile || !has_history) return (struct growth){.trend = TREND_UNKNOWN};
    if (!part->contributes || share <= 0 || is_void) {
        enum trend level = pile->trend == TREND_UNKNOWN ? TREND_UNKNOWN : TREND_BOUNDED;
        return (struct growth){.trend = view->history->allocations == 1 ? TREND_ONCE : level};
    }
    struct growth growth = {.trend = pile->trend,
                            .is_doubtful = pile->is_doubtful,
                            .cycle = report_text_copy(attribution->report, pile->cycle),
                            .source = pile->source,
                            .seconds = pile->seconds,
                            .other_sites = (int)view->history->earlier.count};
    rate_add(&growth.rate, part->rate, share);
    return growth;
}

void results_add(struct attribution *attribution) {
    ARRAY_EACH(result, attribution->results)
        if (result->reach != REACH_INDIRECT) add_direct(attribution, result);
    ARRAY_EACH(result, attribution->results)
        if (result->reach == REACH_INDIRECT) add_indirect(attribution, result);
    EACH_VIEW(view, attribution) {
        if (view->is_left_out) continue;
        add_unscanned(attribution, view);
        add_released(attribution, view);
        for (struct finding **finding = view->findings; finding < view->findings + STATE_COUNT; finding++)
            if (*finding) (*finding)->growth = growth_of(attribution, view, *finding);
    }
}
