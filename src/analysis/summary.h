/* What a report says of a process as a whole: how it ended, its memory figures, and running out of memory. */
#pragma once

#include "analysis/origin.h"

struct process_summary *summary_add(struct origins *origins);

/* What the process left of the card at its peak, or -1. */
int64_t summary_free_bytes(const struct process *process, const struct process_summary *summary, int device);
