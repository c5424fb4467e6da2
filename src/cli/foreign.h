/* Valgrind's and compute-sanitizer's flags, and the lines of their logs that other programs read. */
#pragma once

#include "cli/options.h"

/* Takes the flag at `*next`, and its value. Reports one that is unknown or bad. */
bool foreign_parse_flag(struct options *options, char ***next);

/* Adds, once each, the notes that the flags call for. */
void foreign_add_notes(const struct options *options, struct report *report);

/* A line for each finding that fails the run, and a summary, in the words that CTest looks for. */
void foreign_write_summary(FILE *file, const struct options *options, const struct report *report, int pid);
