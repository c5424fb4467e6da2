/* A snapshot keeps nearly every site, and judging one costs far more than reading it. Most are quiet: a
 * library's host blocks that are in use, and whose amount was never seen to change. Before analysis those are
 * summed by module, as the capture at the end of a run has them already. */
#pragma once

#include "model/capture.h"
#include "model/report.h"

/* Returns whether it summed anything. The frames need not be named. */
bool condense_for_report(struct capture *capture, const struct analysis_options *options);

/* Whether a sum has come to be part of an entry. Then the report is to be made again from every site. */
bool condense_hides_stacks(const struct report *report);

/* Sums only what is the same in both, so that the sums cancel. */
void condense_for_diff(struct capture *before, struct capture *after, const struct analysis_options *options);
