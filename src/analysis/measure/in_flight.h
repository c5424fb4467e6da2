/* A sample can catch a buffer while it is being replaced, and see it twice or not at all. */
#pragma once

#include "analysis/measure/trend.h"

/* If a site keeps a fixed number of blocks that only grow, but for such samples, gives each of those the
 * figures before it. The site went on allocating after the first `followed` points. */
void in_flight_mend(struct trend_point *points, size_t count, size_t followed, double final_count);
