/* What a bug report to NVIDIA needs beyond the findings. Each returns NULL where it can't tell. */
#pragma once

#include "model/report.h"

/* The `culeak probe` command that repeats the call that a finding was made in. */
const char *issue_probe_command(struct arena *arena, const struct report *report,
                                const struct finding *finding);

/* "libcublas.so.13.1.0.3" for libcublas.so.13, if that very build is on this machine. */
const char *issue_library_version(struct arena *arena, const struct place *place);

/* "Debian GNU/Linux 12 (bookworm)", if the process ran on this machine. */
const char *issue_distribution(struct arena *arena, const struct process_summary *process);

/* "13.0.96", or as much of it as the names of the loaded libraries tell. */
const char *issue_toolkit_version(struct arena *arena, const struct report *report);
