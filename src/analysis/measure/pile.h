/* Whether a pile grows. A pile is what some sites hold together, all counted in bytes or all as handles.
 *
 * Over each stretch of the work clock it is looked at in two ways:
 *   - The sites that rise by themselves. Their rates are exact, and the noise of the others can't hide them.
 * But they count only if the others did not lose what they gained.
 *   - The sum of all. It finds growth that is spread over many stacks, such as a recursion's, none of which
 * rises.
 */
#pragma once

#include "analysis/measure/clock.h"
#include "analysis/measure/history.h"

struct pile_site {
    const struct site_history *history;
    bool contributes; /* To the rise. */
    struct rate rate;
};
typedef ARRAY(struct pile_site) pile_site_array;

struct pile_growth {
    enum trend trend;
    bool is_doubtful;  /* It is unknown: it rose by little more than its noise. */
    bool is_too_short; /* It is unknown: it rose only a few times, or only before the work began. */

    /* The rest is for a rise, sure or not. Sizes are in bytes, or else handles. */
    enum clock clock;
    const char *cycle;
    enum series_source source;
    double gain, count_gain;
    double seen_gain;      /* Less than `gain` if the rate is that of a late burst. */
    double gain_per_cycle; /* Per mark, launch or iteration. */
    double seconds;
    bool is_filling;   /* One short loop made it, and kept the processor busy. */
    bool is_in_stages; /* None of its sites rises, and their sum was seen to take only a few steps. */
    bool is_freed;     /* Before shutdown began. */
};

static inline bool pile_may_rise(const struct pile_growth *growth) {
    return growth->trend == TREND_RISING || growth->is_doubtful || growth->is_too_short;
}

/* Fills in the sites' parts too. In processor time, one long call into a library rises as a sum while it goes
 * from phase to phase. So there the sum counts only if `is_own_code`. */
struct pile_growth pile_measure(const struct process *process, stretch_array stretches, pile_site_array sites,
                                bool is_own_code);
