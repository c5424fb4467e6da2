/* Writes a report wherever the options ask, and works out the exit status that it calls for. */
#pragma once

#include "cli/options.h"

/* Before any work is done, checks that the extra files can be written, and reads the rules and the baseline.
 */
bool output_check(struct options *options);

/* Writes to `path` or, if that is NULL, to `stream`. Returns `usual_status`, unless the report fails the run
 * or can't be written. `pid` is for %p in the names of the extra files. */
int output_report(struct options *options, struct report *report, struct style style, const char *path,
                  FILE *stream, int pid, int usual_status);

/* Reports whether writing `path`, which may be NULL, would destroy one of the inputs. */
bool output_spares(const char *path, text_array inputs);

bool output_finding_fails(const struct options *options, const struct finding *finding);

/* Reads, names and adds a capture. */
bool output_load(struct report *report, const char *path);

/* `culeak run`, and the probe's part of it. `before_report` may be NULL; it returns false to give up. */
typedef bool run_inspector(struct options *options, const struct report *report, int program_status);
int run_and_report(struct options *options, char *const *command, const char *name,
                   run_inspector *before_report);
