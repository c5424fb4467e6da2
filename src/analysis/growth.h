/* A site's trend, in the best cycles that the run offers: its marks, then its rhythm, then time. */
#pragma once

#include "analysis/trend.h"
#include "capture/capture.h"

struct growth {
    enum trend trend;
    const char *cycle; /* These five are for a rising site. */
    enum series_source source;
    double count_per_cycle, bytes_per_cycle, bytes_per_second;
    int64_t peak_count, peak_bytes;
    bool is_brief; /* It rose by its rhythm alone, with no GPU work, for less time than would prove it. */
    bool grew;     /* It was seen to hold more than it did at first. */
};

/* `points` are the site's own. */
struct growth growth_of_site(const struct process *process, const struct site *site,
                             const struct point *points, size_t point_count);

/* NULL if the process ended before it was sampled. */
const struct series *growth_time_series(const struct process *process);
