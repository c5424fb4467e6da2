/* What some sites held over one stretch of the work clock. */
#pragma once

#include "analysis/measure/clock.h"
#include "analysis/measure/history.h"

struct curve {
    size_t count;
    struct trend_point points[TREND_MAX_POINTS];
    double allocations[TREND_MAX_POINTS];
};

/* At the stretch's own samples, so that the curves of several sites can be added. */
void curve_add_site(const struct process *process, const struct stretch *stretch,
                    const struct site_history *history, struct curve *curve);

/* With all that is known of this one site: its own beats, and its level at the stretch's end. */
void curve_of_site(const struct process *process, const struct stretch *stretch,
                   const struct site_history *history, struct curve *curve);

static inline double point_size(struct trend_point point) {
    return point.bytes > 0 ? point.bytes : point.count;
}

/* The index of the first point with anything, or the count. */
size_t curve_start(const struct curve *curve);

/* The index of the last point that is higher than the one before it, or 0. */
size_t curve_last_step(const struct curve *curve);

/* The index of the last point at or before this share of the way from `start` to the end. */
size_t curve_index_at(const struct curve *curve, size_t start, double share);

/* The size there, taken to change evenly between two points. */
double curve_size_at(const struct curve *curve, size_t start, double share);

/* The least size between two such shares of the whole curve. */
double curve_floor(const struct curve *curve, double from_share, double to_share);

/* The highest size less the lowest, from `start` on. */
double curve_range(const struct curve *curve, size_t start);
