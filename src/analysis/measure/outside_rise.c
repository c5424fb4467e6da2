#include "analysis/measure/outside_rise.h"

#include <math.h>

#include "analysis/measure/history.h"
#include "analysis/thresholds.h"

struct course {
    struct trend_point points[TREND_MAX_POINTS];
    size_t count, first, last;
};

static void draw(const struct process *process, const struct stretch *stretch, const double *figures,
                 struct course *line) {
    const double many_blocks = 1000; /* The fit takes a few for a vector that doubles. */
    const struct series *time = series_from(process, SERIES_TIME);
    double least = INFINITY;
    for (size_t i = 0; time && i < (size_t)time->sample_count && line->count < TREND_MAX_POINTS; i++) {
        const struct sample *sample = ROW(process->samples, time->first_sample + (int64_t)i);
        double x = stretch_reading_at(process, stretch, sample);
        if (isnan(figures[i]) || x < 0) continue;
        if (!line->count) line->first = i;
        if (line->count && x <= line->points[line->count - 1].x) x = line->points[--line->count].x;
        line->points[line->count++] =
            (struct trend_point){x, seconds_of(sample->time_ns), many_blocks, figures[i]};
        line->last = i;
        least = fmin(least, figures[i]);
    }
    for (size_t i = 0; i < line->count; i++) line->points[i].bytes += 1 - least;
}

static struct outside_rise rise_over(const struct process *process, const struct stretch *stretch,
                                     const double *figures) {
    struct course line = {.count = 0};
    draw(process, stretch, figures, &line);
    struct trend_fit fit =
        trend_fit(line.points, line.count, stretch->clock == CLOCK_PROCESSOR ? 0 : MIN_CYCLES);
    /* Light work takes so little processor time that its pace by that clock is mostly noise. */
    if (stretch->clock == CLOCK_PROCESSOR && fit.trend != TREND_RISING) {
        for (size_t i = 0; i < line.count; i++) line.points[i].x = line.points[i].seconds;
        fit = trend_fit(line.points, line.count, 0);
    }
    if (fit.trend != TREND_RISING || fit.is_doubtful)
        return (struct outside_rise){.growth.trend = fit.is_doubtful ? TREND_UNKNOWN : fit.trend};
    const struct trend_point *from = line.points, *to = &line.points[line.count - 1];
    const struct series *marks = stretch->series;
    double seconds = to->seconds - from->seconds;
    return (struct outside_rise){
        .growth = {.trend = TREND_RISING,
                   .cycle = marks ? marks->name : "second",
                   .source = marks ? (enum series_source)marks->source : SERIES_TIME,
                   .rate = {.bytes_per_cycle = marks ? fit.bytes_per_x : fit.bytes_per_second,
                            .bytes_per_second = fit.bytes_per_second},
                   .seconds = seconds},
        .gain = fmin(fit.bytes_per_x * (to->x - from->x), to->bytes - from->bytes),
        .first = line.first,
        .last = line.last,
        .is_brief = stretch->clock == CLOCK_PROCESSOR && seconds < BRIEF_SECONDS};
}

struct outside_rise outside_rise_of(const struct process *process, stretch_array stretches,
                                    const double *figures) {
    struct outside_rise best = {0};
    ARRAY_EACH(stretch, stretches) {
        if (!stretch_is_work(stretch)) continue;
        struct outside_rise rise = rise_over(process, stretch, figures);
        if (rise.growth.trend > best.growth.trend || (best.is_brief && rise.growth.cycle)) best = rise;
    }
    return best;
}
