#include "analysis/measure/pile.h"

#include <math.h>

#include "analysis/measure/curve.h"
#include "analysis/thresholds.h"

/* One site's rise over one stretch. `per_reading` has its rates per unit of the clock. */
struct site_rise {
    enum { RISE_NONE, RISE_TOO_SHORT, RISE_DOUBTFUL, RISE_SURE } sureness;
    struct trend_fit per_reading;
    double gain, seen_gain, readings, seconds;
    bool is_filling;
    struct level change; /* From the end of warm-up on. */
};

struct attempt {
    const struct process *process;
    const struct stretch *stretch;
    pile_site_array sites;
    struct site_rise *rises; /* By site. */
    struct pile_growth growth;
    double count_per_cycle;
};

static double needed_readings(const struct stretch *stretch) {
    return stretch->clock == CLOCK_PROCESSOR ? 0 : MIN_CYCLES - 2 + (stretch->clock == CLOCK_MARKS);
}

static struct level change_between(const struct curve *curve, size_t from, size_t to) {
    return (struct level){curve->points[to].count - curve->points[from].count,
                          curve->points[to].bytes - curve->points[from].bytes,
                          curve->allocations[to] - curve->allocations[from]};
}

/* The same work can take several times the processor time from one second to the next, and then a steady rise
 * seems to die away. And a moment's saving can take more of it than hours of light work. So a rise that
 * lasted to the end by either clock counts if it was steady by the wall clock. */
static struct trend_fit fit_by_wall_clock(const struct curve *curve, size_t start) {
    size_t last = curve_last_step(curve);
    double began = curve->points[start].seconds, ended = curve->points[curve->count - 1].seconds;
    if (last <= curve_index_at(curve, start, LAST_PART_SHARE) &&
        curve->points[last].seconds - began <= LAST_PART_SHARE * (ended - began))
        return (struct trend_fit){.trend = TREND_BOUNDED};
    struct curve timed = *curve;
    for (size_t i = 0; i <= last; i++) timed.points[i].x = timed.points[i].seconds;
    struct trend_fit fit = trend_fit(timed.points, last + 1, 0);
    double seconds_per_reading = (curve->points[last].seconds - curve->points[start].seconds) /
                                 (curve->points[curve->count - 1].x - curve->points[start].x);
    fit.count_per_x *= seconds_per_reading;
    fit.bytes_per_x *= seconds_per_reading;
    return fit.trend == TREND_RISING ? fit : (struct trend_fit){.trend = TREND_BOUNDED};
}

static struct trend_fit slope_between(const struct curve *curve, size_t from, size_t to) {
    struct level change = change_between(curve, from, to);
    double readings = curve->points[to].x - curve->points[from].x,
           seconds = curve->points[to].seconds - curve->points[from].seconds;
    return (struct trend_fit){.count_per_x = readings > 0 ? change.count / readings : 0,
                              .bytes_per_x = readings > 0 ? change.bytes / readings : 0,
                              .bytes_per_second = seconds > 0 ? change.bytes / seconds : 0};
}

/* Too few steps for a trend, but none of them down. */
static bool climbs(const struct curve *curve, size_t start) {
    size_t levels = 1;
    for (size_t i = start + 1; i < curve->count; i++) {
        if (point_size(curve->points[i]) < point_size(curve->points[i - 1])) return false;
        levels += point_size(curve->points[i]) > point_size(curve->points[i - 1]);
    }
    bool is_large = curve->points[curve->count - 1].bytes - curve->points[start].bytes >= UNJUDGED_BYTES;
    return levels + is_large >= MIN_UNSURE_CYCLES;
}

/* Whether it rose for less than so long, and with the processor busy. The last step's time may include a
 * wait. */
static bool is_busy_rise(const struct curve *curve, size_t start, double most_seconds) {
    size_t last = curve_last_step(curve);
    if (start >= last) return false;
    const struct trend_point *from = &curve->points[start], *to = &curve->points[last - 1];
    double seconds = to->seconds - from->seconds;
    return seconds > 0 && seconds < most_seconds &&
           to->x - from->x >= LOADING_SHARE_OF_A_CORE * 1e9 * seconds;
}

/* Light work takes next to no processor time, but it is no wait. If some began as a busy rise ended, that
 * rise may have been the loading for it. */
static bool may_be_loading(const struct stretch *stretch, const struct curve *curve, size_t start) {
    return is_busy_rise(curve, start, BRIEF_SECONDS) &&
           seconds_of(stretch->newest_work_ns) > curve->points[curve_last_step(curve) - 1].seconds;
}

/* Sets `trend` to what the curve shows if it does not rise. */
static struct site_rise rise_of(const struct stretch *stretch, const struct curve *curve, enum trend *trend) {
    size_t start = curve_start(curve);
    if (start == curve->count) return (struct site_rise){0};
    struct trend_fit fit = trend_fit(curve->points, curve->count, needed_readings(stretch));
    if (stretch->clock == CLOCK_PROCESSOR && fit.trend == TREND_BOUNDED)
        fit = fit_by_wall_clock(curve, start);
    struct site_rise rise = {
        .per_reading = fit,
        .is_filling = stretch->clock == CLOCK_PROCESSOR && is_busy_rise(curve, start, FILLING_SECONDS),
        .readings = curve->points[curve->count - 1].x - curve->points[start].x,
        .seconds = fmax(curve->points[curve_last_step(curve)].seconds - curve->points[start].seconds, 0),
        .change = change_between(curve, curve_index_at(curve, start, 0.25), curve->count - 1)};
    if (fit.trend == TREND_BOUNDED) *trend = TREND_BOUNDED;
    if (stretch->clock == CLOCK_PROCESSOR && rise.seconds < MIN_RISE_SECONDS) return (struct site_rise){0};
    if (fit.trend == TREND_UNKNOWN && start <= curve->count / 2 && climbs(curve, start)) {
        rise.sureness = RISE_TOO_SHORT;
        rise.per_reading = slope_between(curve, start, curve->count - 1);
    } else if (fit.trend != TREND_RISING) {
        return (struct site_rise){0};
    } else if (stretch->clock == CLOCK_PROCESSOR && may_be_loading(stretch, curve, start)) {
        rise.sureness = RISE_TOO_SHORT;
    } else {
        rise.sureness = fit.is_doubtful ? RISE_DOUBTFUL : RISE_SURE;
    }
    bool is_in_bytes = curve->points[curve->count - 1].bytes > 0;
    rise.gain = (is_in_bytes ? rise.per_reading.bytes_per_x : rise.per_reading.count_per_x) * rise.readings;
    rise.seen_gain = fmin(rise.gain, curve_range(curve, start));
    return rise;
}

static void set_sureness(struct pile_growth *growth, const struct site_rise *rise) {
    growth->trend = rise->sureness == RISE_SURE ? TREND_RISING : TREND_UNKNOWN;
    growth->is_filling = rise->is_filling;
    growth->is_doubtful = rise->sureness == RISE_DOUBTFUL;
    growth->is_too_short = rise->sureness == RISE_TOO_SHORT;
}

static bool was_taken_over(const struct attempt *attempt) {
    struct curve rest = {.count = 0};
    for (size_t i = 0; i < attempt->sites.count; i++)
        if (!attempt->rises[i].sureness)
            curve_add_site(attempt->process, attempt->stretch, attempt->sites.items[i].history, &rest);
    if (!rest.count) return false;
    /* The first and the last quarter are three quarters of the stretch apart. */
    return curve_floor(&rest, 0, 0.25) - curve_floor(&rest, 0.75, 1) >
           TAKEN_OVER_SHARE * 0.75 * attempt->growth.gain;
}

/* Only the surest of them are kept, so that chance adds nothing to a rise that is certain. */
static void find_rising_sites(struct attempt *attempt) {
    struct pile_growth *growth = &attempt->growth;
    struct site_rise surest = {0};
    struct curve curve;
    for (size_t i = 0; i < attempt->sites.count; i++) {
        if (!attempt->sites.items[i].history->varies) continue;
        curve_of_site(attempt->process, attempt->stretch, attempt->sites.items[i].history, &curve);
        attempt->rises[i] = rise_of(attempt->stretch, &curve, &growth->trend);
        if (attempt->rises[i].sureness > surest.sureness) surest = attempt->rises[i];
    }
    if (!surest.sureness) return;
    for (struct site_rise *rise = attempt->rises; rise < attempt->rises + attempt->sites.count; rise++) {
        if (rise->sureness != surest.sureness) *rise = (struct site_rise){0};
        growth->gain += rise->gain;
        growth->seen_gain += rise->seen_gain;
        growth->seconds = fmax(growth->seconds, rise->seconds);
    }
    set_sureness(growth, &surest);
    if (!was_taken_over(attempt)) return;
    *growth = (struct pile_growth){.trend = TREND_BOUNDED};
    memset(attempt->rises, 0, attempt->sites.count * sizeof *attempt->rises);
}

/* What it would gain in all if each part were like the slowest after warm-up. A few one-time steps leave that
 * at 0. */
static double steady_gain(const struct curve *curve, size_t start) {
    double least = INFINITY;
    for (int part = STEADY_PARTS / 4; part < STEADY_PARTS; part++)
        least = fmin(least, curve_size_at(curve, start, (part + 1.0) / STEADY_PARTS) -
                                curve_size_at(curve, start, (double)part / STEADY_PARTS));
    return STEADY_PARTS * least;
}

/* Launches come in bursts. Across one, the line between two samples gains in each part that it crosses. */
static bool has_fewer_steps_than_parts(const struct curve *curve, size_t from) {
    size_t steps = 0;
    for (size_t i = from + 1; i < curve->count; i++)
        steps += point_size(curve->points[i]) > point_size(curve->points[i - 1]);
    return steps < STEADY_PARTS - STEADY_PARTS / 4;
}

/* A capture sums the sites that it has no room for, and their rise is then only a part of their line's. */
static bool summed_sites_rise(const struct attempt *attempt) {
    for (size_t i = 0; i < attempt->sites.count; i++)
        if (attempt->rises[i].sureness && attempt->sites.items[i].history->site->summed_sites) return true;
    return false;
}

static void look_at_sum(struct attempt *attempt, bool is_own_code) {
    const struct stretch *stretch = attempt->stretch;
    bool may_find_rise = is_own_code || stretch->clock != CLOCK_PROCESSOR;
    struct pile_growth *growth = &attempt->growth;
    struct curve sum = {.count = 0};
    ARRAY_EACH(site, attempt->sites) curve_add_site(attempt->process, stretch, site->history, &sum);
    enum trend trend = growth->trend;
    struct site_rise whole = rise_of(stretch, &sum, &trend);
    if (!pile_may_rise(growth)) growth->trend = trend;
    bool has_several =
        attempt->sites.count > 1 || attempt->sites.items->history->site->flags & SITE_STEADY_SUM;
    if (!may_find_rise || whole.sureness != RISE_SURE || !has_several) return;
    /* Timed samples can end long before the clock does, and then say nothing of the rest. */
    size_t start = curve_start(&sum), from = curve_index_at(&sum, start, 0.25), to = sum.count - 1;
    if (!stretch->series &&
        stretch->last_reading - sum.points[to].x > (sum.points[to].x - sum.points[start].x) / 4)
        return;
    double gain = steady_gain(&sum, start);
    bool is_explained = growth->trend == TREND_RISING && !(is_own_code && summed_sites_rise(attempt));
    if (gain <= (is_explained ? SUM_OVER_STEADY_FACTOR * growth->gain : 0)) return;
    bool is_in_stages = !pile_may_rise(growth) && has_fewer_steps_than_parts(&sum, from);
    *growth = (struct pile_growth){.trend = TREND_RISING,
                                   .gain = gain,
                                   .seen_gain = gain,
                                   .seconds = whole.seconds,
                                   .is_filling = whole.is_filling,
                                   .is_in_stages = is_in_stages};
    for (size_t i = 0; i < attempt->sites.count; i++) {
        struct curve own = {.count = 0};
        curve_add_site(attempt->process, stretch, attempt->sites.items[i].history, &own);
        double own_gain = point_size(own.points[to]) - point_size(own.points[from]);
        /* Beneath a call lies a library's set-up too. A line that allocates has only the pile. */
        bool came_with_work = is_own_code || point_size(own.points[to]) > point_size(own.points[start]);
        bool is_part = own_gain > 0 || (own.points[to].count > 0 && came_with_work);
        attempt->rises[i] = (struct site_rise){.sureness = is_part ? RISE_SURE : RISE_NONE,
                                               .per_reading = slope_between(&own, from, to),
                                               .gain = own_gain,
                                               .readings = whole.readings,
                                               .change = change_between(&own, from, to)};
    }
}

/* How often the program came round to the pile, by the least busy of the sites that make most of it; or 0. */
static double count_iterations(const struct attempt *attempt) {
    double largest = 0, fewest = 0;
    for (size_t i = 0; i < attempt->sites.count; i++) largest = fmax(largest, attempt->rises[i].gain);
    for (size_t i = 0; i < attempt->sites.count; i++) {
        const struct site_history *history = attempt->sites.items[i].history;
        double allocations = (double)history->allocations;
        double needed = history->peak.count <= 2 ? PACE_SETTER_REALLOCATIONS : MIN_CYCLES;
        if (attempt->rises[i].sureness && attempt->rises[i].gain >= PACE_SETTER_SHARE * largest &&
            allocations >= needed && !history->site->summed_sites && (!fewest || allocations < fewest))
            fewest = allocations;
    }
    return fewest;
}

/* Launches and processor time mean little to a reader, so there a rate is per iteration, or else per second.
 */
static struct rate rate_of(const struct attempt *attempt, size_t index, double iterations) {
    const struct site_rise *rise = &attempt->rises[index];
    struct trend_fit fit = rise->per_reading;
    if (attempt->stretch->series)
        return (struct rate){fit.count_per_x, fit.bytes_per_x, fit.bytes_per_second};
    if (!iterations) {
        double count_per_second =
            attempt->growth.seconds > 0 ? rise->change.count / attempt->growth.seconds : 0;
        return (struct rate){count_per_second, fit.bytes_per_second, fit.bytes_per_second};
    }
    double per_iteration = (double)attempt->sites.items[index].history->allocations / iterations;
    double made = fmax(rise->change.allocations, 1);
    return (struct rate){rise->change.count / made * per_iteration, rise->change.bytes / made * per_iteration,
                         fit.bytes_per_second};
}

static struct attempt try_stretch(struct arena *arena, const struct process *process,
                                  const struct stretch *stretch, pile_site_array sites, bool is_own_code) {
    struct attempt attempt = {.process = process,
                              .stretch = stretch,
                              .sites = sites,
                              .rises = ARENA_NEW(arena, struct site_rise, sites.count)};
    find_rising_sites(&attempt);
    look_at_sum(&attempt, is_own_code);
    for (size_t i = 0; i < sites.count; i++)
        if (attempt.rises[i].sureness) attempt.count_per_cycle += attempt.rises[i].per_reading.count_per_x;
    return attempt;
}

static int sureness_of(const struct pile_growth *growth) {
    return growth->trend == TREND_RISING ? RISE_SURE
           : growth->is_doubtful         ? RISE_DOUBTFUL
                                         : growth->is_too_short;
}

static bool is_whole(double count) { return fabs(count - round(count)) < 1e-9; }

/* A stretch that is no work clock can't tell that a pile has stopped. A few marks raise a doubt only if
 * nothing else shows that it has. Loads and contexts count if each leaves the same number of blocks behind.
 */
static bool has_a_say(const struct attempt *attempt, bool has_stopped) {
    const struct stretch *stretch = attempt->stretch;
    if (stretch_is_work(stretch)) return !stretch->is_sequel || pile_may_rise(&attempt->growth);
    if (stretch->series->source <= SERIES_STEP) return attempt->growth.is_too_short && !has_stopped;
    return attempt->growth.trend == TREND_RISING ? is_whole(attempt->count_per_cycle)
                                                 : attempt->growth.trend == TREND_BOUNDED;
}

/* Of nested cycles, the one that adds a single allocation is the one that causes it. */
static bool is_better(const struct attempt *candidate, const struct attempt *best) {
    const double one_per_cycle = 0.9;
    int order = COMPARE(sureness_of(&candidate->growth), sureness_of(&best->growth));
    if (order || !pile_may_rise(&best->growth))
        return order ? order > 0 : candidate->growth.trend > best->growth.trend;
    const struct series *series = candidate->stretch->series, *other = best->stretch->series;
    if (!series || !other) return series;
    if (series->source != other->source) return series->source < other->source;
    bool adds_one = candidate->count_per_cycle > one_per_cycle;
    if (adds_one != (best->count_per_cycle > one_per_cycle)) return adds_one;
    return adds_one ? candidate->count_per_cycle < best->count_per_cycle * one_per_cycle
                    : series->cycles < other->cycles;
}

static struct pile_growth settle(struct attempt *attempt) {
    struct pile_growth growth = attempt->growth;
    if (!pile_may_rise(&growth)) return growth;
    const struct series *series = attempt->stretch->series;
    double iterations = count_iterations(attempt), peak = 0, left = 0;
    growth.clock = attempt->stretch->clock;
    growth.source = series ? (enum series_source)series->source : iterations ? SERIES_BEAT : SERIES_TIME;
    growth.cycle = !series                         ? (iterations ? "iteration" : "second")
                   : series->source == SERIES_LOAD ? "load"
                                                   : series->name;
    for (size_t i = 0; i < attempt->sites.count; i++) {
        struct pile_site *site = &attempt->sites.items[i];
        if (!(site->contributes = attempt->rises[i].sureness)) continue;
        const struct site_rise *rise = &attempt->rises[i];
        site->rate = rate_of(attempt, i, iterations);
        growth.count_gain += rise->per_reading.count_per_x * rise->readings;
        growth.gain_per_cycle += rise->per_reading.bytes_per_x;
        peak += (double)amount_size(site->history->peak);
        left += (double)amount_size(site->history->at_shutdown);
    }
    if (growth.clock == CLOCK_PROCESSOR) growth.gain_per_cycle = iterations ? growth.gain / iterations : 0;
    growth.is_freed = left < FREED_SHARE * peak;
    return growth;
}

struct pile_growth pile_measure(const struct process *process, stretch_array stretches, pile_site_array sites,
                                bool is_own_code) {
    if (sites.count == 1 && sites.items->history->allocations == 1)
        return (struct pile_growth){.trend = TREND_ONCE};
    SCRATCH_ARENA(scratch);
    struct attempt best = {0};
    for (int is_work = 1; is_work >= 0; is_work--) {
        ARRAY_EACH(stretch, stretches) {
            if (stretch_is_work(stretch) != is_work) continue;
            struct attempt attempt = try_stretch(&scratch, process, stretch, sites, is_own_code);
            bool has_stopped = best.growth.trend == TREND_BOUNDED && best.stretch->clock != CLOCK_PROCESSOR;
            if (has_a_say(&attempt, has_stopped) && is_better(&attempt, &best)) best = attempt;
        }
    }
    return settle(&best);
}
