/* What each site held over the run. */
#pragma once

#include "model/capture.h"
#include "model/findings.h"

/* A site's totals at one sample. Only timed samples and beats count allocations. */
struct level {
    double count, bytes, allocations;
};

struct site_history {
    const struct site *site;
    const struct point *points;
    size_t point_count;
    const struct series *beats; /* Or NULL. */
    struct amount peak;
    struct amount at_shutdown; /* Before exit handlers, destructors and an interpreter cleared up. */
    int64_t allocations;       /* With those of `earlier`. */
    bool varies;               /* It was seen with two different amounts, neither of them nothing. */

    /* One buffer that several sites reallocated in turn has its whole history at the last of them. */
    ARRAY(const struct site_history *) earlier;
    bool is_handed_on;
};

/* By link. */
struct site_history *histories_of(struct arena *arena, const struct process *process);

/* Adds the site's level at each sample. Those of one series must be together, and in order. */
void history_add_levels(const struct process *process, const struct site_history *history,
                        const struct sample *const *samples, size_t count, struct level *levels);

/* The link of the first timed sample by which it had made all its allocations; of the last, if there is none
 * such; or 0 if no sample saw it. */
uint64_t history_last_allocating_sample(const struct process *process, const struct site_history *history);

typedef ARRAY(const struct sample *) sample_array;
sample_array timed_samples(struct arena *arena, const struct process *process);

/* NULL if the process has no such series, or it has no samples. */
/* Whether its blocks are on average of a size that is sampled. */
static inline bool history_is_of_small_blocks(const struct site_history *history) {
    return history->peak.bytes / EXACT_OBJECT_BYTES < history->peak.count;
}

const struct series *series_from(const struct process *process, enum series_source source);

static inline double seconds_of(int64_t time_ns) { return (double)time_ns / 1e9; }
static inline double level_size(struct level level) { return level.bytes > 0 ? level.bytes : level.count; }
