/* Whether a figure that the command took from outside rises with the work, as a pile can. */
#pragma once

#include "analysis/measure/clock.h"
#include "model/findings.h"

struct outside_rise {
    struct growth
        growth; /* With no cycle unless it surely rises. The rate is in bytes, whatever the figure. */
    double gain;
    size_t first, last; /* The timed samples that it was measured between, counted from 0. */
    bool is_brief;      /* Only processor time measured it, and for a few seconds. */
};

/* `figures` has one for each timed sample, or NAN. */
struct outside_rise outside_rise_of(const struct process *process, stretch_array stretches,
                                    const double *figures);
