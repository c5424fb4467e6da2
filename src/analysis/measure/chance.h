/* How far sampling alone can move a figure. */
#pragma once

#include <math.h>

#include "analysis/thresholds.h"

/* The least change that is beyond chance, in a pile of which so much was freed and allocated anew. Each such
 * exchange draws other samples, and their error grows with the root of their number. */
static inline double chance_limit_bytes(double replaced_bytes) {
    return sqrt(SAMPLED_BYTES * fmax(SAMPLED_BYTES, replaced_bytes));
}
