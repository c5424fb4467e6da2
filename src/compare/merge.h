/* Builds one report from the processes of any number of captures. */
#pragma once

#include "model/capture.h"
#include "model/report.h"

/* The capture's frames must be named. */
void report_add_capture(struct report *report, const struct capture *capture);

/* Call it once, after the last addition. */
void report_finish(struct report *report);

/* Sorts the findings, worst first, and makes the entries anew. Call it after removing or changing findings.
 */
void report_sort(struct report *report);

/* Sums, per module, the reachable host findings that are not the program's and have nothing to say. */
void report_sum_quiet(struct report *report);
