/* How a finding is spread over the ranks of a job. */
#pragma once

#include "analysis/findings.h"

struct rank_share {
    int rank;
    struct amount amount;
    bool stands_out;
};

struct rank_spread {
    ARRAY(struct rank_share) ranks; /* Those that have it, in order. */
    struct amount typical;          /* The median over all of the job's ranks. */
};

struct rank_spread ranks_of_finding(struct arena *arena, const struct report *report,
                                    const struct finding *finding);

/* "0-3, 7", cut short if it is long. */
const char *ranks_describe(struct arena *arena, struct rank_spread spread, bool only_outliers);
