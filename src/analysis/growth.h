/* A site's trend, in the best cycles that the run offers: its marks, then its rhythm, then time. */
#pragma once

#include "analysis/trend.h"
#include "capture/capture.h"
#include "catalog/makers.h"

struct growth {
    enum trend trend;
    const char *cycle; /* These five are for a rising site. */
    enum series_source source;
    double count_per_cycle, bytes_per_cycle, bytes_per_second;
    int64_t peak_count, peak_bytes;
    int64_t free_bytes; /* On the GPU that it fills, if `fills_gpu`. */
    bool fills_gpu;
    int other_sites;  /* That have reallocated the same buffer: see relay.h. */
    bool is_brief;    /* It rose by its rhythm alone, with no GPU work, for less time than would prove it. */
    bool grew;        /* It was seen to hold more than it did at first. */
    bool is_doubtful; /* It is unknown because it rose by little more than its noise. */
};

static inline bool growth_may_rise(const struct growth *growth) {
    return growth->trend == TREND_RISING || growth->is_doubtful;
}

/* Negative if unknown. */
double growth_seconds_until_full(const struct growth *growth);

bool growth_is_faster(const struct growth *growth, const struct growth *other);

/* For sites of one process. Rates add up if they share a cycle; otherwise the surer growth is kept. */
void growth_add(struct growth *sum, const struct growth *growth);

/* `points` are the site's own. */
struct growth growth_of_site(const struct process *process, const struct site *site,
                             const struct point *points, size_t point_count);

/* NULL if the process ended before it was sampled. */
const struct series *growth_time_series(const struct process *process);
