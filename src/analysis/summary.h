/* What a report says of a process as a whole: how it ended, its memory figures, and running out of memory. */
#pragma once

#include "analysis/origin.h"

struct process_summary *summary_add(struct origins *origins);
