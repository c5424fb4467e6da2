/* The sentences for gaps, limits and notes. */
#pragma once

#include "model/report.h"

/* `process` is NULL for a remark on the whole report. */
const char *remark_sentence(struct arena *arena, const struct remark *remark,
                            const struct process_summary *process);
text_array remark_sentences(struct arena *arena, remark_array remarks, const struct process_summary *process);

enum remark_type { REMARKS_GAPS, REMARKS_LIMITS, REMARKS_NOTES };

/* Those of the report and its processes. Each names its process if there are several. */
text_array report_remarks(struct arena *arena, const struct report *report, enum remark_type type,
                          bool with_helpers);

/* Why NVML has no figure, or NULL if it has. */
const char *nvml_problem_of(const struct process_summary *process);
