/* Makes another tool's log a capture: one with no history, and with no more reachability than the log gives.
 * It judges nothing. See docs/explain.md. */
#pragma once

#include "import/log.h"
#include "model/capture.h"

/* Reports a file that is unreadable, or is no such log. The capture must be empty. */
bool import_log(struct capture *capture, const char *path);

/* records.c: adds the sites, results and failed releases. */
void import_records(struct arena *arena, struct process *process, const struct log_process *logged);
