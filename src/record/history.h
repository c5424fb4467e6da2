/* Turns the agent's log of cycles and the command's timeline into a capture's series, samples and points. */
#pragma once

#include "record/timeline.h"

struct history_input {
    const struct ledger *ledger;
    const struct timeline *timeline; /* May be NULL. */
    const struct totals *totals;
    uint32_t site_count;
    uint64_t origin_ns;
};

/* The smallest and the largest size that a site was seen to hold: its bytes, or for handles its count. */
struct extent {
    int64_t least, most;
};

/* Both by site. */
struct survey {
    struct extent *extents;
    int64_t *first_seen_ns;
};
struct survey history_survey(const struct history_input *input, struct arena *arena);

/* `rows` gives each of the ledger's sites its site in `process`, or 0. Those that share one are added up. */
void history_build(struct process *process, const struct history_input *input, const uint32_t *rows,
                   struct arena *arena);

int64_t history_time(const struct history_input *input, uint64_t clock_ns);
