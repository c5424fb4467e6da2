/* Phrases that several formats share. They may hold the user's text as it is. */
#pragma once

#include "model/report.h"

/* headline.c: "2 leaks in ./solver (exit 0, 3.1 s)". Only a report that is clear says "no leaks". */
const char *phrase_headline(struct arena *arena, const struct report *report);

/* "LEAK", "PEAK" and the like. */
const char *phrase_label(const struct report *report, const struct entry *entry);

/* "12 cuBLAS handles, holding 769.5 MiB on GPU 0 and 799 KiB on the host; +1 per "request"" */
const char *phrase_title(struct arena *arena, const struct entry *entry, bool is_diff);

/* "1 MiB per "request"", or NULL if it is not rising. */
const char *phrase_rate(struct arena *arena, const struct growth *growth);

/* "At this rate GPU 0 is full in about 14 min.", or NULL if it is not filling one. */
const char *phrase_forecast(struct arena *arena, const struct entry *entry);

const char *phrase_ending(struct arena *arena, const struct process_summary *process);

/* "solver.cu:140", or "libcuda.so.1+0x1f00". */
const char *phrase_location(struct arena *arena, const struct place *place);

/* "solve at solver.cu:140" */
const char *phrase_place(struct arena *arena, const struct place *place);

/* The finding's module, with its version if the name lacks it. */
const char *phrase_module(struct arena *arena, const struct finding *finding);

/* "4 B of device memory" or "12 streams". */
const char *phrase_amount(struct arena *arena, enum kind kind, struct amount amount);

/* "a, b and c" */
const char *phrase_list(struct arena *arena, text_array parts);

/* "culeak ./solver input.dat". `process` may be NULL. */
const char *phrase_run_command(struct arena *arena, const struct process_summary *process);
const char *phrase_shell_word(struct arena *arena, const char *word);
