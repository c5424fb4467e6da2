/* Turns the agent's log of cycles and the command's timeline into a capture's series, samples and points. */
#pragma once

#include "record/timeline.h"

/* The points' sites are the ledger's ids, and only sites that allocated more than once get any.
 * `first_seen_ns` has room for every site. */
struct history_input {
    const struct ledger *ledger;
    const struct timeline *timeline;
    const struct totals *totals;
    int64_t *first_seen_ns;
    uint32_t site_count;
    uint64_t origin_ns;
};

/* Series and samples are allocated from `arena`, and points from `scratch`. */
void history_build(struct process *process, const struct history_input *input, struct arena *arena,
                   struct arena *scratch);

int64_t history_time(const struct history_input *input, uint64_t clock_ns);
