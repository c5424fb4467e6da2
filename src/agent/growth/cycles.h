/* Counts named cycles, and logs the sites that changed at some of their ends. The longer a series runs, the
 * rarer its samples, so the log grows with the logarithm of the run. Needs agent_enter. */
#pragma once

#include "agent/agent.h"

/* A series' id, or 0. Digits are dropped from the names of marks and ranges, and beyond 48 names of either
 * the rest share one series. */
uint32_t cycles_series(enum series_source source, const char *name);
void cycles_count(uint32_t series);

static inline void cycles_end(enum series_source source, const char *name) {
    cycles_count(cycles_series(source, name));
}

/* Logs the one sample of SERIES_SHUTDOWN, even if the log is full. A second call does nothing, and returns
 * false. */
bool cycles_sample_shutdown(void);

/* For when the ledger's series have been emptied. */
void cycles_forget(void);
void cycles_reset_in_child(void);
