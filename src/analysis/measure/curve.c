#include "analysis/measure/curve.h"

#include <math.h>

#include "analysis/measure/in_flight.h"
#include "analysis/thresholds.h"

void curve_add_site(const struct process *process, const struct stretch *stretch,
                    const struct site_history *history, struct curve *curve) {
    struct level levels[TREND_MAX_POINTS];
    memset(levels, 0, stretch->count * sizeof *levels);
    history_add_levels(process, history, stretch->samples, stretch->count, levels);
    if (!curve->count)
        for (size_t i = 0; i < stretch->count; i++) {
            curve->points[i] = (struct trend_point){.x = stretch->readings[i],
                                                    .seconds = seconds_of(stretch->samples[i]->time_ns)};
            curve->allocations[i] = 0;
        }
    curve->count = stretch->count;
    for (size_t i = 0; i < curve->count; i++) {
        curve->points[i].count += levels[i].count;
        curve->points[i].bytes += levels[i].bytes;
        curve->allocations[i] += levels[i].allocations;
    }
}

static struct level level_at_end(const struct process *process, const struct stretch *stretch,
                                 const struct site_history *history) {
    struct level level = {0};
    if (stretch->closing)
        history_add_levels(process, history, &stretch->closing, 1, &level);
    else
        level = (struct level){(double)history->at_shutdown.count, (double)history->at_shutdown.bytes,
                               (double)history->allocations};
    return level;
}

/* The clock may have run on long after the last sample, and a pile that stayed level meanwhile has stopped.
 * If it was freed before the next look, its last level is known only if it allocated no more. */
static void add_end(const struct process *process, const struct stretch *stretch,
                    const struct site_history *history, bool is_by_beats, struct curve *curve) {
    struct trend_point last = curve->points[curve->count - 1];
    double allocations = curve->allocations[curve->count - 1];
    struct level end = level_at_end(process, stretch, history);
    bool has_fallen = level_size(end) < point_size(last);
    if (has_fallen && !is_by_beats && allocations < (double)history->allocations) return;
    if (has_fallen || is_by_beats) end = (struct level){last.count, last.bytes, allocations};
    /* Nothing says when the last of it was allocated, and a wait may have followed. */
    double seconds = seconds_of(stretch->end_ns);
    if (end.allocations > allocations && curve->count > 1)
        seconds = fmin(seconds, 2 * last.seconds - curve->points[curve->count - 2].seconds);
    else if (stretch->clock == CLOCK_LAUNCHES)
        seconds = last.seconds;
    curve->allocations[curve->count] = end.allocations;
    curve->points[curve->count++] =
        (struct trend_point){stretch->last_reading, seconds, end.count, end.bytes};
}

/* Whether that freeing makes the pile a peak is for a rule to say. The curve only shows how it got there. */
static void drop_final_release(struct curve *curve) {
    size_t end = curve->count;
    while (end > 1 && curve->allocations[end - 1] == curve->allocations[end - 2] &&
           point_size(curve->points[end - 1]) <= point_size(curve->points[end - 2]))
        end--;
    while (end < curve->count && point_size(curve->points[end]) == point_size(curve->points[end - 1])) end++;
    if (end > curve_index_at(curve, 0, LAST_PART_SHARE)) curve->count = end;
}

/* A program that waits still wakes now and then to look for work. After the pile's last step, time spent so
 * does not count, or a long enough wait would prove that the pile had stopped. */
static void discount_waiting(struct curve *curve) {
    struct trend_point *points = curve->points;
    size_t start = curve_start(curve), last = curve_last_step(curve);
    if (start >= last || points[last].seconds <= points[start].seconds) return;
    double busy_ns_per_second =
        (points[last].x - points[start].x) / (points[last].seconds - points[start].seconds);
    double waiting_ns_per_second =
        fmin(WAITING_SHARE_OF_A_CORE * 1e9, WAITING_SHARE_OF_WORK * busy_ns_per_second);
    double discount = 0, before = points[last].x;
    for (size_t i = last + 1; i < curve->count; i++) {
        double spent = points[i].x - before;
        before = points[i].x;
        if (spent < waiting_ns_per_second * (points[i].seconds - points[i - 1].seconds)) discount += spent;
        points[i].x -= discount;
    }
}

void curve_of_site(const struct process *process, const struct stretch *stretch,
                   const struct site_history *history, struct curve *curve) {
    struct stretch beats;
    bool is_by_beats = stretch->clock == CLOCK_LAUNCHES && history->beats && !history->earlier.count;
    if (is_by_beats) {
        beats = stretch_of_beats(process, stretch, history->beats);
        is_by_beats = beats.count >= TREND_MIN_POINTS;
    }
    curve->count = 0;
    curve_add_site(process, is_by_beats ? &beats : stretch, history, curve);
    if (!curve->count) return;
    size_t followed = curve->count;
    while (followed && curve->allocations[followed - 1] >= (double)history->allocations) followed--;
    in_flight_mend(curve->points, curve->count, followed, (double)history->site->count);
    if (stretch->clock == CLOCK_MARKS) return;
    add_end(process, stretch, history, is_by_beats, curve);
    if (stretch->clock != CLOCK_PROCESSOR) return;
    drop_final_release(curve);
    discount_waiting(curve);
}

size_t curve_last_step(const struct curve *curve) {
    size_t last = curve->count - 1;
    while (last > 0 && point_size(curve->points[last]) <= point_size(curve->points[last - 1])) last--;
    return last;
}

size_t curve_start(const struct curve *curve) {
    size_t start = 0;
    while (start < curve->count && curve->points[start].count <= 0) start++;
    return start;
}

static double reading_at(const struct curve *curve, size_t start, double share) {
    return curve->points[start].x + share * (curve->points[curve->count - 1].x - curve->points[start].x);
}

size_t curve_index_at(const struct curve *curve, size_t start, double share) {
    double x = reading_at(curve, start, share);
    while (start + 1 < curve->count && curve->points[start + 1].x <= x) start++;
    return start;
}

double curve_size_at(const struct curve *curve, size_t start, double share) {
    size_t index = curve_index_at(curve, start, share);
    const struct trend_point *point = &curve->points[index];
    if (index + 1 == curve->count || point[1].x <= point->x) return point_size(*point);
    double way = (reading_at(curve, start, share) - point->x) / (point[1].x - point->x);
    return point_size(*point) + way * (point_size(point[1]) - point_size(*point));
}

double curve_floor(const struct curve *curve, double from_share, double to_share) {
    double least = INFINITY;
    for (size_t i = curve_index_at(curve, 0, from_share), last = curve_index_at(curve, 0, to_share);
         i <= last; i++)
        least = fmin(least, point_size(curve->points[i]));
    return least;
}

double curve_range(const struct curve *curve, size_t start) {
    double low = INFINITY, high = 0;
    for (size_t i = start; i < curve->count; i++) {
        low = fmin(low, point_size(curve->points[i]));
        high = fmax(high, point_size(curve->points[i]));
    }
    return high - low;
}
