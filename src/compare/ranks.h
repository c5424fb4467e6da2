/* How an entry is spread over the ranks of a job. */
#pragma once

#include "model/report.h"

struct rank_share {
    int rank;
    struct amount amount;
    bool stands_out;
};

struct rank_spread {
    ARRAY(struct rank_share) ranks; /* Those that have it, in order. */
    struct amount typical;          /* The median over all of the job's ranks. */
};

/* The amounts are of the kind of the entry's first finding. */
struct rank_spread ranks_of_entry(struct arena *arena, const struct report *report,
                                  const struct entry *entry);
