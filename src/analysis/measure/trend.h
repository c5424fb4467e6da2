/* Decides whether a series of figures is still rising at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/facts.h"

enum { TREND_MIN_POINTS = 6, TREND_MAX_POINTS = 128 };

/* Sorted by x, which is the work clock's reading. */
struct trend_point {
    double x, seconds, count, bytes;
};

struct trend_fit {
    enum trend trend;
    double count_per_x, bytes_per_x, bytes_per_second;
    bool is_doubtful; /* Among many noisy series, one would rise like this by chance. */
};

/* Judges the bytes, or the count if there are none, from the first point that has any.
 * `needed_x` is how much of x that must span to be evidence. */
struct trend_fit trend_fit(const struct trend_point *points, size_t count, double needed_x);
