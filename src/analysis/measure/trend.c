/* A series that never falls is judged by its steps: is the next one overdue, or are they dying away?
 * A noisy one is judged by regression: it must rise well beyond its noise, and go on doing so in its second
 * half. */
#include "analysis/measure/trend.h"

#include <math.h>

#include "analysis/thresholds.h"

struct series {
    const struct trend_point *points;
    size_t count;
    bool by_bytes;
};

static double y_at(struct series series, size_t i) {
    return series.by_bytes ? series.points[i].bytes : series.points[i].count;
}

static double last_y(struct series series) { return y_at(series, series.count - 1); }

static double span_of(struct series series) { return series.points[series.count - 1].x - series.points[0].x; }

static double x_at_share(struct series series, double share) {
    return series.points[0].x + share * span_of(series);
}

/* Of several points at one x, the last counts. */
static double y_at_share(struct series series, double share) {
    double x = x_at_share(series, share);
    size_t i = 1;
    while (i < series.count && series.points[i].x <= x) i++;
    if (i == series.count) return last_y(series);
    double way = (x - series.points[i - 1].x) / (series.points[i].x - series.points[i - 1].x);
    return y_at(series, i - 1) + way * (y_at(series, i) - y_at(series, i - 1));
}

static struct series part(struct series series, double from_share, double to_share) {
    double from = x_at_share(series, from_share), to = x_at_share(series, to_share);
    while (series.count > 2 && series.points[0].x < from) series.points++, series.count--;
    while (series.count > 2 && series.points[series.count - 1].x > to) series.count--;
    return series;
}

struct line_fit {
    double slope, error;
};

static struct line_fit regress(struct series series) {
    bool shows_its_noise = series.count > 2 && span_of(series) > 0;
    if (!shows_its_noise) return (struct line_fit){.slope = 0, .error = INFINITY};
    double n = (double)series.count, mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < series.count; i++) mean_x += series.points[i].x / n, mean_y += y_at(series, i) / n;
    for (size_t i = 0; i < series.count; i++) {
        double x = series.points[i].x - mean_x, y = y_at(series, i) - mean_y;
        xx += x * x, xy += x * y, yy += y * y;
    }
    return (struct line_fit){.slope = xy / xx, .error = sqrt(fmax(yy - xy * xy / xx, 0) / (n - 2) / xx)};
}

static struct trend_fit rate_between(const struct trend_point *from, const struct trend_point *to) {
    double x = to->x - from->x, seconds = to->seconds - from->seconds, bytes = to->bytes - from->bytes;
    return (struct trend_fit){.trend = TREND_RISING,
                              .count_per_x = (to->count - from->count) / x,
                              .bytes_per_x = bytes / x,
                              .bytes_per_second = seconds > 0 ? bytes / seconds : 0};
}

/* A step is a point that is higher than the one before, and its wait is the x since the step before. */
struct steps {
    size_t count;
    const struct trend_point *last, *first_settled; /* The second is the first past the warm-up, or NULL. */
    double longest_wait, last_wait, last_factor;
};

static struct steps find_steps(struct series series) {
    struct steps steps = {.last = series.points};
    for (size_t i = 1; i < series.count; i++) {
        if (y_at(series, i) == y_at(series, i - 1)) continue;
        steps.count++;
        steps.last_wait = series.points[i].x - steps.last->x;
        steps.longest_wait = fmax(steps.longest_wait, steps.last_wait);
        steps.last_factor = y_at(series, i) / y_at(series, i - 1);
        steps.last = &series.points[i];
        bool is_settled = steps.last->x >= x_at_share(series, TREND_WARM_UP_SHARE);
        if (is_settled && !steps.first_settled) steps.first_settled = steps.last;
    }
    return steps;
}

static double final_pause(struct series series, const struct steps *steps) {
    return series.points[series.count - 1].x - steps->last->x;
}

/* A block that is reallocated ever larger, as a vector's is. */
static bool grows_geometrically(struct series series, const struct steps *steps) {
    bool has_no_more_blocks = series.points[series.count - 1].count == series.points[0].count;
    return has_no_more_blocks && steps->last_factor >= TREND_GEOMETRIC_STEP_FACTOR &&
           last_y(series) >= TREND_GEOMETRIC_TOTAL_FACTOR * y_at(series, 0);
}

/* Filled at a steady pace, a vector that has just doubled lasts as long again as it has lived, and twice as
 * long as it last waited. */
static bool is_geometric_step_overdue(struct series series, const struct steps *steps) {
    double age = steps->last->x - series.points[0].x, pause = final_pause(series, steps);
    double wait_by_age = age * (fmin(steps->last_factor, TREND_GEOMETRIC_MAX_FACTOR) - 1);
    double wait_by_last = steps->last_wait * steps->last_factor;
    return pause > TREND_GEOMETRIC_SLACK_FACTOR * wait_by_age ||
           pause > TREND_LAST_WAIT_SLACK_FACTOR * wait_by_last;
}

static bool is_step_overdue(struct series series, const struct steps *steps) {
    double pause = final_pause(series, steps), span = span_of(series);
    bool breaks_rhythm =
        pause > TREND_PAUSE_OVER_WAIT_FACTOR * steps->longest_wait && pause > TREND_SHORT_PAUSE_SHARE * span;
    return breaks_rhythm || pause > TREND_LONG_PAUSE_SHARE * span;
}

/* A few even steps, such as one for each epoch, leave a long pause at the end without having stopped. */
static bool keeps_slow_rhythm(struct series series, const struct steps *steps) {
    double mean_wait = (steps->last->x - series.points[0].x) / (double)steps->count,
           mean_step = (last_y(series) - y_at(series, 0)) / (double)steps->count,
           last_step = last_y(series) - last_y(series) / steps->last_factor;
    return steps->count > 1 && steps->longest_wait <= TREND_EVEN_FACTOR * mean_wait &&
           final_pause(series, steps) <= TREND_EVEN_FACTOR * mean_wait &&
           TREND_EVEN_FACTOR * last_step >= mean_step;
}

static double gain_in_quarter(struct series series, int quarter) {
    return y_at_share(series, quarter / 4.0) - y_at_share(series, (quarter - 1) / 4.0);
}

static bool is_dying_away(struct series series, const struct steps *steps) {
    if (steps->count < TREND_MIN_STEPS_TO_DIE_AWAY) return false;
    double last_gain = gain_in_quarter(series, 4);
    return last_gain < TREND_DYING_SHARE_OF_FIRST * gain_in_quarter(series, 1) &&
           last_gain < TREND_DYING_SHARE_OF_SECOND * gain_in_quarter(series, 2) &&
           last_gain < TREND_DYING_SHARE_OF_THIRD * gain_in_quarter(series, 3);
}

/* A cache that fills in the second quarter may creep up afterwards, and that is then its rate. */
static bool warms_up_for_long(struct series series, const struct steps *steps) {
    return steps->count >= TREND_MIN_STEPS_TO_DIE_AWAY && part(series, 0.5, 1).points->x < steps->last->x &&
           gain_in_quarter(series, 3) + gain_in_quarter(series, 4) <
               TREND_DYING_SHARE_OF_SECOND * gain_in_quarter(series, 2);
}

static struct trend_fit fit_steps(struct series series) {
    struct steps steps = find_steps(series);
    bool is_geometric = grows_geometrically(series, &steps);
    bool has_stopped = is_geometric ? is_geometric_step_overdue(series, &steps)
                                    : is_step_overdue(series, &steps) || is_dying_away(series, &steps);
    if (has_stopped)
        return (struct trend_fit){
            .trend = !is_geometric && keeps_slow_rhythm(series, &steps) ? TREND_UNKNOWN : TREND_BOUNDED};
    if (steps.count < (is_geometric ? TREND_MIN_GEOMETRIC_STEPS : TREND_MIN_STEPS))
        return (struct trend_fit){.trend = TREND_UNKNOWN};
    if (!is_geometric && warms_up_for_long(series, &steps))
        return rate_between(part(series, 0.5, 1).points, steps.last);
    /* The last step lies past the first x, or the next would have been overdue. */
    bool has_settled_span = steps.first_settled && steps.first_settled->x < steps.last->x;
    return rate_between(has_settled_span ? steps.first_settled : series.points, steps.last);
}

static double lowest(struct series series) {
    double low = INFINITY;
    for (size_t i = 0; i < series.count; i++) low = fmin(low, y_at(series, i));
    return low;
}

static bool goes_on_rising(struct series series, struct line_fit whole) {
    struct line_fit late = regress(part(series, TREND_LATE_SHARE, 1));
    struct line_fit last = regress(part(series, TREND_LAST_SHARE, 1));
    return late.slope > TREND_MIN_LATE_SLOPE_ERRORS * late.error &&
           late.slope > TREND_MIN_LATE_SLOPE_SHARE * whole.slope &&
           last.slope + TREND_LAST_SLOPE_ERRORS * last.error > TREND_MIN_LAST_SLOPE_SHARE * whole.slope;
}

/* A sawtooth's floor stays where it is. */
static bool floor_rises(struct series series) {
    return lowest(part(series, TREND_LATE_FLOOR_SHARE, 1)) >
           lowest(part(series, TREND_WARM_UP_SHARE, TREND_EARLY_FLOOR_END_SHARE));
}

static bool only_recovers(struct series series, struct line_fit whole) {
    double noise = TREND_DIP_ERRORS * whole.error * span_of(series);
    return lowest(part(series, TREND_RECOVERED_SHARE, 1)) <= y_at(series, 0) - noise;
}

/* A few points often line up by chance, so the sigmas are turned into an approximate Student's t. */
static bool rises_beyond_chance(struct series settled, struct line_fit fit) {
    double freedom = (double)settled.count - 2;
    double needed_t = sqrt(freedom * expm1(TREND_CERTAIN_SIGMAS * TREND_CERTAIN_SIGMAS / (freedom - 0.5)));
    return fit.slope > fmin(needed_t, TREND_AMPLE_SLOPE_ERRORS) * fit.error;
}

static double deepest_fall(struct series series) {
    double high = 0, fall = 0;
    for (size_t i = 0; i < series.count; i++) {
        high = fmax(high, y_at(series, i));
        fall = fmax(fall, high - y_at(series, i));
    }
    return fall;
}

static struct trend_fit fit_noisy(struct series series) {
    struct series settled = part(series, TREND_WARM_UP_SHARE, 1);
    struct line_fit whole = regress(settled);
    bool stands_out = whole.slope > TREND_MIN_SLOPE_ERRORS * whole.error;
    bool is_rising =
        stands_out && goes_on_rising(series, whole) && floor_rises(series) && !only_recovers(series, whole);
    if (!is_rising) return (struct trend_fit){.trend = TREND_BOUNDED};
    bool hardly_falls =
        TREND_RISE_OVER_FALL_FACTOR * deepest_fall(series) < last_y(settled) - y_at(settled, 0);
    struct series counts = {.points = settled.points, .count = settled.count, .by_bytes = false};
    double bytes_per_x = series.by_bytes ? whole.slope : 0;
    double seconds = settled.points[settled.count - 1].seconds - settled.points[0].seconds;
    return (struct trend_fit){.trend = TREND_RISING,
                              .count_per_x = regress(counts).slope,
                              .bytes_per_x = bytes_per_x,
                              .bytes_per_second = seconds > 0 ? bytes_per_x * span_of(settled) / seconds : 0,
                              .is_doubtful = !hardly_falls && !rises_beyond_chance(settled, whole)};
}

/* A step's factor has a meaning only above zero. */
static bool is_staircase(struct series series) {
    for (size_t i = 1; i < series.count; i++)
        if (y_at(series, i) < y_at(series, i - 1)) return false;
    return y_at(series, 0) > 0;
}

struct trend_fit trend_fit(const struct trend_point *points, size_t count, double needed_x) {
    while (count && points->count <= 0) points++, count--;
    struct series series = {.points = points, .count = count};
    bool is_evidence = count >= TREND_MIN_POINTS && span_of(series) > 0 && span_of(series) >= needed_x;
    if (!is_evidence) return (struct trend_fit){.trend = TREND_UNKNOWN};
    for (size_t i = 0; i < count; i++) series.by_bytes |= points[i].bytes > 0;
    return is_staircase(series) ? fit_steps(series) : fit_noisy(series);
}
