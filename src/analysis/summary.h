/* What a report says of a process as a whole: how it ended, its memory figures, and running out of memory. */
#pragma once

#include "analysis/origin.h"

struct process_summary *summary_add(struct origins *origins);

/* When the card would be full at this rate, or -1. */
double summary_seconds_until_full(const struct process *process, const struct process_summary *summary,
                                  int device, double bytes_per_second);
