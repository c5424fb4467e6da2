/* Writes the lines that import/probe_log.h describes. */
#pragma once

#include "probe/windows/census.h"

struct sample {
    long cycle;
    int64_t microseconds;
    struct total totals[MAX_STACKS];
};

__attribute__((format(gnu_printf, 1, 2))) void output_line(const char *format, ...);

/* Says why in the log, so that a log of a failure is never taken for a clean one. */
__attribute__((format(gnu_printf, 1, 2))) _Noreturn void output_failure(const char *format, ...);

/* `before` is the total from before the driver was loaded. */
void output_samples(const struct sample *samples, size_t count, struct total before);
