/* A group is the sites that are judged together: those that come from one line of the user's, for the same
 * reason, and are all lost or all kept. What only a lost thing holds is in that thing's group. */
#pragma once

#include "analysis/measure/pile.h"

/* A group has a pile for each, since their sizes can't be added. */
enum measure { MEASURE_HOST_BYTES, MEASURE_GPU_BYTES, MEASURE_HANDLES, MEASURE_COUNT };

struct group {
    enum caller caller;
    int64_t lost_bytes, lost_handles;
    bool ran_again; /* The call that lost these went on being made, and lost no more. */
    bool is_estimate;
    bool is_no_crumb; /* Its sizes are too coarse to be added to others. */
    bool is_crumb;    /* Its rise matters only together with others, which then make one entry. */
    pile_site_array sites[MEASURE_COUNT];
    struct pile_growth growth[MEASURE_COUNT];
    bool matters[MEASURE_COUNT]; /* Its rise, if it has one. */
};
