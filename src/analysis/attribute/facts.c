/* Puts together what the rules may know of a finding, and settles its owner. */
#include <math.h>

#include "analysis/attribute/attribution.h"
#include "analysis/attribute/scripts.h"
#include "analysis/thresholds.h"
#include "catalog/makers.h"
#include "catalog/runtimes.h"

static void set_rise(struct facts *facts, const struct group *group, enum measure measure) {
    const struct pile_growth *growth = &group->growth[measure];
    bool is_in_processor_time = growth->clock == CLOCK_PROCESSOR;
    facts->rises = growth->trend == TREND_RISING;
    facts->may_rise = !facts->rises;
    facts->rise_matters = group->matters[measure];
    facts->rise_is_unmarked = is_in_processor_time;
    facts->rise_is_brief = is_in_processor_time && growth->seconds < BRIEF_SECONDS;
    facts->rise_is_in_stages = growth->is_in_stages;
    facts->rise_is_slight = growth->clock == CLOCK_LAUNCHES && measure != MEASURE_GPU_BYTES &&
                            growth->gain < (measure == MEASURE_HANDLES ? TUNING_HANDLES : TUNING_BYTES);
    facts->rise_is_large =
        measure != MEASURE_HANDLES && growth->gain >= UNJUDGED_BYTES && growth->seconds >= FILLING_SECONDS;
    facts->rise_is_peak = is_in_processor_time && growth->is_freed;
}

/* A loss repeats if anything that it holds does. */
static void set_loss(struct facts *facts, const struct site_view *view) {
    const struct group *group = view->lost_group;
    facts->is_large = group->lost_bytes >= MATTERING_BYTES || group->lost_handles >= MATTERING_HANDLES;
    facts->has_stopped = true;
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        enum trend trend = group->growth[measure].trend;
        if (trend == TREND_RISING && !facts->rise_matters) set_rise(facts, group, (enum measure)measure);
        if (group->sites[measure].count && (trend == TREND_RISING || trend == TREND_UNKNOWN))
            facts->has_stopped = false;
    }
    if (!facts->excuse && group->ran_again && !facts->rises) facts->excuse = EXCUSE_RAN_AGAIN;
}

/* Python's collector points to every container, so one that lacks a Py_DECREF never looks lost. */
static void set_pile(const struct attribution *attribution, const struct site_view *view,
                     struct finding *finding) {
    struct facts *facts = &finding->facts;
    struct amount amount = finding->amount;
    bool may_be_held = facts->state == STATE_REACHABLE || facts->state == STATE_POSSIBLE ||
                       (facts->state == STATE_UNSCANNED && attribution->is_sampled);
    if (attribution->process->tool != TOOL_CULEAK || facts->caller < CALLER_NATIVE || facts->excuse ||
        facts->is_in_system_program || !may_be_held)
        return;
    facts->is_unjudged_pile = finding->growth.trend == TREND_UNKNOWN && amount.bytes >= UNJUDGED_BYTES &&
                              amount.count >= UNJUDGED_BLOCKS;
    facts->outlived_interpreter = text_is(finding->release, interpreter_object_release) &&
                                  attribution->process->ending == END_EXIT &&
                                  amount.bytes >= (view->is_estimate ? SAMPLED_BYTES : MATTERING_BYTES) &&
                                  amount.count >= MATTERING_HANDLES;
}

/* libc has a list of all streams, so one that was never closed is never lost. */
static bool are_open_streams(const struct site_view *view, const struct finding *finding) {
    return view->known == KNOWN_STDIO_BUFFER && view->origin.line && !finding->facts.is_in_system_program &&
           finding->amount.count >= REMAINDER_DESCRIPTORS && finding->growth.trend != TREND_BOUNDED &&
           finding->facts.state != STATE_RELEASED;
}

/* What libc allocates and keeps in its own variables is libc's, whoever's call needed it. */
static bool is_kept_by_runtime(const struct site_view *view, const struct finding *finding) {
    const char *holder = finding->held_by.module;
    return view->origin.is_made_by_runtime && view->origin.owner != OWNER_NVIDIA &&
           finding->facts.state != STATE_LOST &&
           (finding->held_by.root != ROOT_GLOBAL || (holder && maker_of_module(holder) == MAKER_RUNTIME));
}

/* What keeps growing because of a line of the user's is theirs to stop. A native library stays named as the
 * owner, since the fault may as well be its own. */
static bool is_piled_up_by_user(const struct site_view *view, const struct facts *facts) {
    bool is_lost_block = facts->state == STATE_LOST && kind_has(facts->kind, KIND_HOST_MEMORY);
    bool is_start_up = (facts->rise_is_brief && (facts->known || facts->excuse)) ||
                       (facts->rise_is_unmarked && facts->excuse == EXCUSE_IMPORT) ||
                       pattern_has_run_its_course(facts);
    if (!view->origin.line || !facts->rise_matters || is_lost_block || is_start_up ||
        facts->known == KNOWN_FRAMEWORK_RECORDS)
        return false;
    return facts->owner == OWNER_RUNTIME || facts->owner == OWNER_PROGRAM ||
           (facts->owner == OWNER_LIBRARY && facts->caller == CALLER_SCRIPT);
}

static void settle_owner(const struct site_view *view, struct finding *finding) {
    struct facts *facts = &finding->facts;
    bool is_runtimes_pattern =
        facts->known && facts->known != KNOWN_FRAMEWORK_RECORDS && facts->known != KNOWN_FILE_VIEW;
    if (is_piled_up_by_user(view, facts) && facts->known != KNOWN_EMERGENCY_POOL) {
        facts->owner = OWNER_PROGRAM;
        finding->module = place_module(view->origin.line);
        if (facts->caller == CALLER_SCRIPT || facts->known) finding->trigger = NULL;
    } else if (facts->rise_matters && facts->owner != OWNER_NVIDIA && !facts->known &&
               variable_is_named(view->variable) && !(view->variable->ways & WAY_LIBRARY)) {
        facts->owner = OWNER_PROGRAM;
        finding->trigger = NULL;
    } else if (is_runtimes_pattern || is_kept_by_runtime(view, finding)) {
        facts->owner = OWNER_RUNTIME;
        finding->module = finding->stack.places->module;
    }
}

/* The series that says most about it: time, unless the run was too short for that. */
static int64_t series_to_draw(const struct process *process, const struct site_history *history) {
    int64_t best = 0, best_count = 0, count = 0;
    for (size_t i = 0; i < history->point_count; i++) {
        int64_t series = ROW(process->samples, history->points[i].sample)->series;
        count = i && ROW(process->samples, history->points[i - 1].sample)->series == series ? count + 1 : 1;
        if (count >= best_count ||
            (ROW(process->series, series)->source == SERIES_TIME && count >= MIN_CYCLES))
            best = series, best_count = count;
    }
    return best;
}

/* A site has one history, however many states its blocks ended in. Each finding gets its share. */
static void add_curve(struct attribution *attribution, const struct site_view *view,
                      struct finding *finding) {
    const struct site_history *history = view->history;
    int64_t series = series_to_draw(attribution->process, history);
    double share = finding->facts.state != STATE_RELEASED && view->open.count > finding->amount.count
                       ? (double)finding->amount.count / (double)view->open.count
                       : 1;
    for (size_t i = 0; i < history->point_count; i++) {
        const struct point *point = &history->points[i];
        const struct sample *sample = ROW(attribution->process->samples, point->sample);
        if (sample->series == series)
            *ARRAY_ADD(attribution->scratch, finding->curve) = (struct curve_point){
                seconds_of(sample->time_ns),
                {llround((double)point->count * share), llround((double)point->bytes * share)}};
    }
    if (!finding->curve.count && history->site->first_seen_ns)
        *ARRAY_ADD(attribution->scratch, finding->curve) =
            (struct curve_point){seconds_of(history->site->first_seen_ns), finding->amount};
}

static void add_headroom(const struct attribution *attribution, struct finding *finding) {
    int device = finding->device;
    bool fills = kind_has(finding->facts.kind, KIND_ON_DEVICE) || finding->facts.kind == KIND_TENSOR;
    ARRAY_EACH(included, finding->includes)
        if (!fills && kind_has(included->kind, KIND_ON_DEVICE)) fills = true, device = included->device;
    if (!fills || !finding->facts.rises || finding->facts.state == STATE_RECLAIMED) return;
    finding->growth.free_bytes = headroom_free_bytes(attribution->cards, device);
    finding->growth.fills_gpu = finding->growth.free_bytes >= 0;
}

void facts_settle(struct attribution *attribution, const struct site_view *view, struct finding *finding) {
    struct facts *facts = &finding->facts;
    bool is_lost = facts->state == STATE_LOST;
    bool holds_when_lost = view->known == KNOWN_EMERGENCY_POOL || view->known == KNOWN_FRAMEWORK_RECORDS;
    if (is_lost && view->known == KNOWN_FILE_VIEW)
        holds_when_lost = finding->amount.count < MATTERING_HANDLES || facts->is_in_system_program;
    facts->known = !is_lost || holds_when_lost ? view->known : KNOWN_NONE;
    facts->has_cut_stack = view->site->flags & SITE_CUT_STACK && !view->origin.line;
    facts->is_probed = attribution->process->tool == TOOL_PROBE;
    facts->follows_users_pile = view->follows_users_pile && !is_lost;
    if (is_lost && view->lost_group && !view->follows_users_pile)
        set_loss(facts, view);
    else if (finding->growth.cycle)
        set_rise(facts, view->group, view->measure);
    /* A log has no history, but each load of a library leaves one pool. */
    if (attribution->process->tool != TOOL_CULEAK && facts->known == KNOWN_EMERGENCY_POOL)
        facts->rises = finding->amount.count >= MIN_CYCLES;
    facts->is_pool_of_threads = facts->kind == KIND_THREAD && facts->state == STATE_RELEASED &&
                                finding->growth.seconds < BRIEF_SECONDS;
    /* A site that closes handles too and stays level is a cache with a bound. */
    bool is_cache = view->site->allocations > view->site->count && finding->growth.trend == TREND_BOUNDED;
    facts->is_untraced_handle = view->site->flags & SITE_UNSCANNABLE && facts->state == STATE_POSSIBLE &&
                                !is_cache && facts->owner == OWNER_PROGRAM &&
                                attribution->process->ending == END_EXIT;
    facts->is_untraced_handle |= view->is_open_plan;
    facts->may_be_turnover = finding->growth.cycle && turnover_may_explain(attribution, view);
    set_pile(attribution, view, finding);
    settle_owner(view, finding);
    if ((facts->are_open_streams =
             attribution->process->tool == TOOL_CULEAK && are_open_streams(view, finding))) {
        facts->owner = OWNER_PROGRAM;
        finding->module = place_module(view->origin.line);
    }
    add_headroom(attribution, finding);
    if (is_lost || finding->growth.cycle || facts->owner == OWNER_PROGRAM || facts->kind != KIND_HOST)
        add_curve(attribution, view, finding);
    attribution_add(attribution, finding);
}
