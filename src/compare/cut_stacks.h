#pragma once

#include "model/report.h"

/* Adds a gap for each tool whose log has a loss with a stack that stops short. Call it after suppressions and
 * baselines, so that the gap goes when its findings do. */
void report_add_cut_stack_gaps(struct report *report);
