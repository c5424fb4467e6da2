/* A series that never falls is judged by its steps: is the next one overdue, or are they dying away?
 * A noisy one is judged by regression: it must rise well beyond its noise, and go on doing so in its second
 * half. */
#include "analysis/measure/trend.h"

#include <math.h>

enum { MIN_STEPS = 4, MANY_STEPS = 12 };

struct series {
    const struct trend_point *points;
    size_t count;
    bool by_bytes;
};

static double y_at(struct series series, size_t i) {
    return series.by_bytes ? series.points[i].bytes : series.points[i].count;
}

static double x_at_share(struct series series, double share) {
    return series.points[0].x + share * (series.points[series.count - 1].x - series.points[0].x);
}

static double y_at_share(struct series series, double share) {
    double x = x_at_share(series, share);
    size_t i = 1;
    while (i + 1 < series.count && series.points[i].x < x) i++;
    double width = series.points[i].x - series.points[i - 1].x;
    return y_at(series, i - 1) +
           (width > 0 ? (y_at(series, i) - y_at(series, i - 1)) * (x - series.points[i - 1].x) / width : 0);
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
    double n = (double)series.count, mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < series.count; i++) mean_x += series.points[i].x / n, mean_y += y_at(series, i) / n;
    for (size_t i = 0; i < series.count; i++) {
        double x = series.points[i].x - mean_x, y = y_at(series, i) - mean_y;
        xx += x * x, xy += x * y, yy += y * y;
    }
    if (xx <= 0 || n < 3) return (struct line_fit){0, INFINITY};
    return (struct line_fit){xy / xx, sqrt(fmax(yy - xy * xy / xx, 0) / (n - 2) / xx)};
}

static struct trend_fit rate_between(const struct trend_point *from, const struct trend_point *to) {
    double x = to->x - from->x, seconds = to->seconds - from->seconds, bytes = to->bytes - from->bytes;
    return (struct trend_fit){TREND_RISING, (to->count - from->count) / x, bytes / x,
                              seconds > 0 ? bytes / seconds : 0, false};
}

static struct trend_fit fit_steps(struct series series) {
    const struct trend_point *points = series.points, *end = &points[series.count - 1];
    const struct trend_point *last = points, *settled = NULL; /* The last step, and the first past warm-up. */
    size_t steps = 0;
    double longest_gap = 0, last_gap = 0, last_factor = 1;
    for (size_t i = 1; i < series.count; i++) {
        if (y_at(series, i) == y_at(series, i - 1)) continue;
        last_gap = points[i].x - last->x;
        longest_gap = fmax(longest_gap, last_gap);
        last_factor = y_at(series, i) / y_at(series, i - 1);
        last = &points[i];
        if (!settled && last->x >= x_at_share(series, 0.25)) settled = last;
        steps++;
    }
    double span = end->x - points->x, flat = end->x - last->x;
    /* One block that is reallocated ever larger waits longer for each step, in proportion. */
    bool is_geometric = end->count == points->count && last_factor >= 1.4 &&
                        y_at(series, series.count - 1) >= 8 * y_at(series, 0);
    double geometric_wait =
        fmin((last->x - points->x) * fmin(last_factor - 1, 1) * 1.1, 2 * last_gap * last_factor);
    bool is_overdue =
        is_geometric ? flat > geometric_wait : flat > span / 4 || (flat > 3 * longest_gap && flat > span / 8);
    if (is_overdue || steps == 0) return (struct trend_fit){.trend = TREND_BOUNDED};
    if (steps + is_geometric < MIN_STEPS) return (struct trend_fit){.trend = TREND_UNKNOWN};
    double second = y_at_share(series, 0.5) - y_at_share(series, 0.25),
           third = y_at_share(series, 0.75) - y_at_share(series, 0.5);
    double fourth = y_at_share(series, 1) - y_at_share(series, 0.75),
           first = y_at_share(series, 0.25) - y_at(series, 0);
    bool is_dying_away = steps >= MANY_STEPS && !is_geometric && fourth < 0.33 * first &&
                         fourth < 0.5 * second && fourth < 0.85 * third;
    if (is_dying_away) return (struct trend_fit){.trend = TREND_BOUNDED};
    return rate_between(settled && settled != last ? settled : points, last);
}

static double lowest(struct series series) {
    double low = INFINITY;
    for (size_t i = 0; i < series.count; i++) low = fmin(low, y_at(series, i));
    return low;
}

/* Student's t, since a few points often line up by chance. The bar is high because a program can have
 * thousands of noisy sites, and one false alarm among them spoils its report. */
static bool rises_beyond_chance(struct series series) {
    const double sigmas = 5.2, ample_t = 20;
    double freedom = fmax((double)series.count - 2, 1);
    double needed_t = sqrt(freedom * expm1(sigmas * sigmas / (freedom - 0.5)));
    struct line_fit fit = regress(series);
    return fit.slope > fmin(needed_t, ample_t) * fit.error;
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
    struct series settled = part(series, 0.25, 1);
    struct line_fit whole = regress(settled), late = regress(part(series, 0.55, 1)),
                    last = regress(part(series, 0.72, 1));
    bool is_rising = whole.slope > 5 * whole.error && late.slope > 1.5 * late.error &&
                     late.slope > 0.35 * whole.slope && last.slope + 2 * last.error > 0.4 * whole.slope &&
                     /* A sawtooth's floor stays where it is. */
                     lowest(part(series, 0.75, 1)) > lowest(part(series, 0.25, 0.6)) &&
                     lowest(part(series, 0.4, 1)) > y_at(series, 0) - 3 * whole.error * x_at_share(series, 1);
    if (!is_rising) return (struct trend_fit){.trend = TREND_BOUNDED};
    bool hardly_falls = 20 * deepest_fall(series) < y_at(settled, settled.count - 1) - y_at(settled, 0);
    bool is_doubtful = !hardly_falls && !rises_beyond_chance(settled);
    const struct trend_point *from = settled.points, *to = &settled.points[settled.count - 1];
    settled.by_bytes = false;
    double count_per_x = regress(settled).slope, bytes_per_x = series.by_bytes ? whole.slope : 0,
           seconds = to->seconds - from->seconds;
    return (struct trend_fit){TREND_RISING, count_per_x, bytes_per_x,
                              seconds > 0 ? bytes_per_x * (to->x - from->x) / seconds : 0, is_doubtful};
}

struct trend_fit trend_fit(const struct trend_point *points, size_t count, double needed_x) {
    while (count && points->count <= 0) points++, count--;
    struct series series = {points, count, false};
    if (count < TREND_MIN_POINTS || points[count - 1].x - points->x < needed_x)
        return (struct trend_fit){.trend = TREND_UNKNOWN};
    bool ever_falls = false;
    for (size_t i = 0; i < count; i++) series.by_bytes |= points[i].bytes > 0;
    for (size_t i = 1; i < count; i++)
        ever_falls |= y_at(series, i) < y_at(series, i - 1) || y_at(series, i - 1) <= 0;
    return ever_falls ? fit_noisy(series) : fit_steps(series);
}
