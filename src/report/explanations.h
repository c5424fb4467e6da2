/* Why a finding has its verdict, and what to do about it. */
#pragma once

#include "model/report.h"

/* A sentence or three. */
const char *finding_explanation(struct arena *arena, const struct report *report,
                                const struct finding *finding);

/* What was seen that excuses it, as clauses. */
text_array finding_evidence(struct arena *arena, const struct report *report, const struct finding *finding);

/* "the loader's records of loaded libraries" */
const char *known_description(const struct finding *finding);

/* mistakes.c */
const char *hint_explanation(struct arena *arena, const struct hint *hint); /* After a space, or empty. */
const char *failed_release_explanation(struct arena *arena, const struct finding *finding);

/* log_explanations.c: a log proves less than a run, so each says how to settle it. `usual` is what a run
 * would say. */
const char *log_explanation(struct arena *arena, const struct process_summary *process,
                            const struct finding *finding, const char *usual);
