#include "analysis/attribute/attribution.h"
#include "analysis/attribute/scripts.h"
#include "analysis/measure/chance.h"
#include "analysis/thresholds.h"

struct grouping {
    struct attribution *attribution;
    struct map by_key;
    ARRAY(struct group *) groups;
};

static bool is_sampled(const struct site_history *history) {
    return history->site->kind == KIND_OBJECT && history_is_of_small_blocks(history);
}

static enum measure measure_of(const struct site_view *view) {
    enum kind kind = (enum kind)view->site->kind;
    /* The size of a file says nothing of what mapping it costs. In a capture with no threads, a thread's few
     * bytes of storage stand for it. */
    if (!kind_is_memory(kind) || kind == KIND_FILE_VIEW ||
        (view->known == KNOWN_THREAD_TLS && stack_is_of_new_thread(view->origin.stack)))
        return MEASURE_HANDLES;
    return kind_has(kind, KIND_GPU_MEMORY) ? MEASURE_GPU_BYTES : MEASURE_HOST_BYTES;
}

/* Without a line, sites go by their module. But a script's small blocks never have one, and what it keeps of
 * them is spread over every module of its framework. */
static uint64_t place_of(const struct attribution *attribution, const struct site_view *view, bool is_lost) {
    const struct origin *origin = &view->origin;
    if (origin->line) return origin_line_key(origin);
    bool is_scripts = attribution->in_interpreter && !is_lost && origin->owner != OWNER_NVIDIA;
    return identity_with_text(0, is_scripts ? NULL : origin->module);
}

/* The sites that gained most have rows of their own, so work that piles up is not in such a sum. */
bool is_sum_of_new_code(const struct site_view *view) {
    return !view->origin.line && view->history->peak.count < MIN_CYCLES * view->site->summed_sites;
}

static uint64_t key_of(const struct attribution *attribution, const struct site_view *view, bool is_lost) {
    const struct origin *origin = &view->origin;
    const struct site_view *handle = handle_behind(attribution, view);
    const uint64_t traits[] = {is_lost,
                               origin->owner == OWNER_NVIDIA ? identity_with_text(0, origin->module) : 0,
                               origin->caller,
                               origin->excuse,
                               view->known,
                               kind_has((enum kind)view->site->kind, KIND_REQUESTED) +
                                   2u * view->is_left_out + 4u * (view->site->kind == KIND_THREAD) +
                                   8u * is_sampled(view->history) + 16u * view->is_estimate,
                               view->pool_role,
                               (view->site->summed_sites && !origin->line) + 2u * is_sum_of_new_code(view),
                               (uint64_t)view->site->flags &
                                   (SITE_IGNORED | SITE_RECLAIMED | (view->pool_role ? SITE_IN_CAPTURE : 0)),
                               handle ? (uint64_t)(handle - attribution->views) : 0};
    return identity_with_numbers(place_of(attribution, view, is_lost), traits, COUNT_OF(traits));
}

static struct group *group_of(struct grouping *grouping, const struct site_view *view, bool is_lost) {
    struct arena *scratch = grouping->attribution->scratch;
    uint64_t *known = map_at(scratch, &grouping->by_key, key_of(grouping->attribution, view, is_lost));
    if (*known) return (struct group *)(uintptr_t)*known;
    struct group *group = *ARRAY_ADD(scratch, grouping->groups) = ARENA_NEW(scratch, struct group, 1);
    group->caller = view->origin.caller;
    group->is_no_crumb = is_sampled(view->history) || view->pool_role || view->is_estimate;
    group->is_estimate = view->is_estimate;
    *known = (uintptr_t)group;
    return group;
}

static void add_site(struct grouping *grouping, struct site_view *view) {
    view->measure = measure_of(view);
    if (view->lost.count) {
        view->lost_group = group_of(grouping, view->leader ? view->leader : view, true);
        /* What may only look lost does not make the loss beside it a large one. */
        bool is_sure = view->leader || !grouping->attribution->in_interpreter ||
                       view->origin.caller > CALLER_SCRIPT || !kind_is_cudas((enum kind)view->site->kind);
        if (is_sure && view->measure != MEASURE_HANDLES) view->lost_group->lost_bytes += view->lost.bytes;
        if (is_sure && view->measure == MEASURE_HANDLES) view->lost_group->lost_handles += view->lost.count;
    }
    bool is_mostly_lost = view->lost.count && 2 * view->lost.count >= view->scanned.count &&
                          (double)view->scanned.count >= FREED_SHARE * (double)view->history->peak.count;
    view->group = is_mostly_lost ? view->lost_group : group_of(grouping, view, false);
    if (view->history->is_handed_on) return;
    pile_site_array *sites = &view->group->sites[view->measure];
    view->index_in_pile = sites->count;
    ARRAY_ADD(grouping->attribution->scratch, *sites)->history = view->history;
}

static bool has_drivers_resources(pile_site_array sites) {
    ARRAY_EACH(site, sites)
        if (site->contributes && !kind_has((enum kind)site->history->site->kind, KIND_PIECE)) return true;
    return false;
}

/* A short run says little about the hours to come, unless the user's own code, or a cycle that they marked,
 * is seen to pile something up. A list of one number for each cycle is no such thing. */
static bool pace_matters(const struct group *group, const struct pile_growth *growth) {
    bool is_users =
        group->caller == CALLER_SELF || (group->caller != CALLER_NONE && growth->source == SERIES_MARK);
    bool piles_up =
        growth->count_gain >= MATTERING_HANDLES || growth->gain_per_cycle >= PILING_BYTES_PER_CYCLE;
    bool is_telling =
        growth->seconds >= BRIEF_SECONDS || (is_users && piles_up && growth->gain >= PILING_BYTES);
    return is_telling && !growth->is_too_short && !growth->is_filling &&
           growth->gain >= MATTERING_BYTES_PER_SECOND * growth->seconds;
}

/* A script's small blocks have no line either, but they have the interpreter's frames. */
static bool is_of_frameworks_thread(const struct site_view *view) {
    struct stack stack = view->origin.stack;
    if (script_has_frame_in(stack)) return !view->origin.line;
    return view->origin.caller == CALLER_NONE && !script_runs_in(stack);
}

/* While a framework compiles, its own threads keep up a pace for longer than any start-up. Only marks and
 * steps tell that from work. */
static bool may_be_compilation(const struct attribution *attribution, const struct group *group,
                               enum measure measure) {
    if (!attribution->in_interpreter || process_hides_scripts(attribution->process) || group->lost_bytes ||
        group->growth[measure].clock == CLOCK_MARKS)
        return false;
    const struct site_history *largest = NULL;
    ARRAY_EACH(site, group->sites[measure])
        if (site->contributes && (!largest || site->history->peak.bytes > largest->peak.bytes))
            largest = site->history;
    return largest &&
           is_of_frameworks_thread(&attribution->views[LINK_TO(attribution->process->sites, largest->site)]);
}

static int64_t peak_bytes_of(pile_site_array sites) {
    int64_t bytes = 0;
    ARRAY_EACH(site, sites) bytes += site->contributes ? site->history->peak.bytes : 0;
    return bytes;
}

/* How much of the rising sites' piles may have been freed and allocated anew. */
static double replaced_bytes(pile_site_array sites) {
    double bytes = 0;
    ARRAY_EACH(site, sites) {
        struct amount peak = site->history->peak;
        double share = (double)(site->history->allocations - peak.count) / (double)peak.count;
        if (site->contributes) bytes += (double)peak.bytes * fmin(fmax(share, 0), 1);
    }
    return bytes;
}

static bool rise_matters(const struct attribution *attribution, const struct group *group,
                         enum measure measure) {
    const struct pile_growth *growth = &group->growth[measure];
    if (kind_has((enum kind)group->sites[measure].items->history->site->kind, KIND_REQUESTED))
        return growth->gain >= DRIVERS_RISE_BYTES;
    if (group->is_estimate) return growth->gain >= chance_limit_bytes(replaced_bytes(group->sites[measure]));
    /* A slope through a few samples can promise more than was ever there. */
    if (is_sampled(group->sites[measure].items->history))
        return growth->gain >= SAMPLED_BYTES && peak_bytes_of(group->sites[measure]) >= SAMPLED_BYTES;
    bool are_resources = measure == MEASURE_HANDLES ||
                         (measure == MEASURE_GPU_BYTES && has_drivers_resources(group->sites[measure]));
    if (are_resources && growth->count_gain >= MATTERING_HANDLES) return true;
    /* A rise that speeds up is judged by its latest rate. But a framework compiles between two launches. */
    bool comes_in_bursts =
        group->caller == CALLER_NONE && measure == MEASURE_HOST_BYTES && growth->clock == CLOCK_LAUNCHES;
    return measure != MEASURE_HANDLES &&
           ((comes_in_bursts ? growth->seen_gain : growth->gain) >= MATTERING_BYTES ||
            (pace_matters(group, growth) && !may_be_compilation(attribution, group, measure)));
}

static bool is_crumb(const struct group *group) {
    const struct pile_growth *growth = &group->growth[MEASURE_HOST_BYTES];
    return growth->trend == TREND_RISING && !group->matters[MEASURE_HOST_BYTES] && !group->lost_bytes &&
           !group->is_no_crumb && !growth->is_freed &&
           (group->caller == CALLER_SELF ||
            (group->caller != CALLER_NONE && growth->clock != CLOCK_PROCESSOR));
}

/* Rises that are each too small to matter may matter in all. */
static void gather_crumbs(const struct grouping *grouping) {
    double gain = 0;
    ARRAY_EACH(group, grouping->groups)
        if (is_crumb(*group)) gain += (*group)->growth[MEASURE_HOST_BYTES].gain;
    ARRAY_EACH(group, grouping->groups)
        if (gain >= MATTERING_BYTES && is_crumb(*group))
            (*group)->is_crumb = (*group)->matters[MEASURE_HOST_BYTES] = true;
}

static uint64_t path_key(const struct origin *origin) {
    struct stack outer = {origin->line, (size_t)(origin->stack.places + origin->stack.count - origin->line)};
    return stack_key(identity_with_text(0, origin->trigger), outer, true);
}

/* A call is seen to have run again if something beneath it went on allocating long after its last loss. */
static void find_calls_that_ran_again(struct attribution *attribution) {
    struct map last_allocation = {0}, last_loss = {0};
    EACH_VIEW(view, attribution) {
        if (view->origin.caller != CALLER_NATIVE) continue;
        uint64_t sample = history_last_allocating_sample(attribution->process, view->history);
        uint64_t *last = view->lost_group
                             ? map_at(attribution->scratch, &last_loss, (uintptr_t)view->lost_group)
                             : map_at(attribution->scratch, &last_allocation, path_key(&view->origin));
        /* A loss that no sample saw may have been the last thing that the program did. */
        if (view->lost_group && !sample) sample = INT32_MAX;
        if (sample > *last) *last = sample;
    }
    EACH_VIEW(view, attribution)
    if (view->lost_group && view->origin.caller == CALLER_NATIVE && !view->leader)
        view->lost_group->ran_again = map_get(&last_allocation, path_key(&view->origin)) >=
                                      map_get(&last_loss, (uintptr_t)view->lost_group) + RAN_AGAIN_SAMPLES;
}

static bool site_rises(const struct site_view *view) {
    return !view->history->is_handed_on &&
           view->group->sites[view->measure].items[view->index_in_pile].contributes;
}

/* The driver's index of memory grows in whichever allocation finds it full, even one that is freed again. */
static void find_followers(struct attribution *attribution) {
    bool kind_rises[KIND_COUNT] = {0};
    EACH_VIEW(view, attribution)
    if (view->origin.owner < OWNER_NVIDIA && site_rises(view)) kind_rises[view->site->kind] = true;
    EACH_VIEW(view, attribution) {
        const struct site_view *handle = handle_behind(attribution, view);
        if (view->known == KNOWN_THREAD_TLS && view->site->under)
            view->follows_users_pile = attribution->views[view->site->under].site->kind == KIND_THREAD;
        if (!handle) continue;
        bool is_index = kind_has((enum kind)view->site->kind, KIND_HOST_MEMORY) && !view->lost.count &&
                        kind_is_memory((enum kind)handle->site->kind) && kind_rises[handle->site->kind];
        bool handles_pile_up =
            site_rises(handle) || 2 * handle->history->peak.count > handle->site->allocations;
        view->follows_users_pile = site_rises(view) && (is_index || handles_pile_up);
    }
}

/* A script's pile moves from site to site as it is compiled anew, and without its frames no line gathers
 * those. */
static bool sum_speaks(const struct attribution *attribution, const struct group *group,
                       enum measure measure) {
    int64_t bytes = 0;
    ARRAY_EACH(site, group->sites[measure]) bytes += site->history->at_shutdown.bytes;
    return group->caller == CALLER_SELF ||
           (bytes >= UNJUDGED_BYTES && process_hides_scripts(attribution->process));
}

void groups_settle(struct attribution *attribution) {
    struct grouping grouping = {.attribution = attribution};
    EACH_VIEW(view, attribution) add_site(&grouping, view);
    ARRAY_EACH(link, grouping.groups) {
        struct group *group = *link;
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            if (!group->sites[measure].count) continue;
            group->growth[measure] =
                pile_measure(attribution->process, attribution->stretches, group->sites[measure],
                             sum_speaks(attribution, group, (enum measure)measure));
            group->matters[measure] = pile_may_rise(&group->growth[measure]) &&
                                      rise_matters(attribution, group, (enum measure)measure);
        }
    }
    gather_crumbs(&grouping);
    find_calls_that_ran_again(attribution);
    find_followers(attribution);
}
