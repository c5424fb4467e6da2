/* Writes a report wherever the options ask, and works out the exit status that it calls for. */
#pragma once

#include "cli/options.h"
#include "model/capture.h"

/* Before any work is done, checks that the files can be written, and reads the rules and the baseline.
 */
bool output_check(struct options *options);

/* Writes to `path` or, if that is NULL, to `stream`. Returns `usual_status`, unless the report fails the run
 * or can't be written. `pid` is for %p in the names of the extra files. */
int output_report(struct options *options, struct report *report, struct style style, const char *path,
                  FILE *stream, int pid, int usual_status);

/* The observer of a recording with --metrics. `state` is the options. */
struct capture;
void output_metrics_so_far(void *state, struct capture *capture, int pid);

/* Reports whether one of the files that the options ask for would destroy this input. */
bool output_spares(struct options *options, const char *input);

/* Adds a capture's path, or those of a folder's captures, which the outputs must spare. Reports a failure. */
bool output_list_captures(struct options *options, const char *operand, text_array *paths);

bool output_finding_fails(const struct options *options, const struct finding *finding);

/* Whether the report can do with the sums of compare/condense.h. */
bool output_may_condense(const struct options *options);

/* Empties a finished report if it can't after all, and says so. */
bool output_begin_again(struct report *report);

/* Names and adds a capture. The second reads it first. */
void output_add(struct report *report, struct capture *capture, bool condenses);
bool output_load(struct report *report, const char *path, bool condenses);

/* `culeak run`, and the probe's part of it. `before_report` may be NULL. */
typedef void run_inspector(struct options *options, const struct report *report, int program_status);
int run_and_report(struct options *options, char *const *command, const char *name,
                   run_inspector *before_report);
