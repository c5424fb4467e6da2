/* `culeak explain`: from another tool's log to the findings that a run would give. See docs/explain.md. */
#pragma once

#include "import/log.h"
#include "report/formats.h"

/* Adds the log's processes, findings, gaps and notes. Each finding's explanation ends with how to settle it.
 */
void explain_add_log(struct report *report, const struct log *log, const char *name);

/* The usual text says what was seen to grow or not, which no log can. */
report_writer explain_write_text;

/* records.c: adds a process's findings. `run` is the culeak command for its program. */
void explain_add_records(struct report *report, const struct log_process *process,
                         const struct process_summary *summary, const char *run);
