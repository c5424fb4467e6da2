/* Phrases that several formats share. They may hold the user's text as it is. */
#pragma once

#include "analysis/findings.h"

/* "2 leaks in ./solver (exit 0, 3.1 s)". With a gap it never says "no leaks". */
const char *phrase_headline(struct arena *arena, const struct report *report);

/* "12 cuBLAS handles, holding 769.5 MiB on GPU 0 and 799 KiB on the host; +1 per "request"" */
const char *phrase_title(struct arena *arena, const struct finding *finding, bool is_diff);

/* "+1 MiB per "request"", or NULL if it is not rising. */
const char *phrase_rate(struct arena *arena, const struct growth *growth);

/* "At this rate GPU 0 is full in about 14 min.", or NULL if it is not filling one. */
const char *phrase_forecast(struct arena *arena, const struct finding *finding);

const char *phrase_ending(struct arena *arena, const struct process_summary *process);

/* The process that a report is about: the first to use CUDA, or else the last program that the root ran. */
const struct process_summary *report_main_process(const struct report *report);

/* Whether it has an entry of its own: a failed release is told under the leak that it left. */
bool finding_is_entry(const struct finding *finding);
