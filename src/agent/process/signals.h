/* Scans before a fatal signal takes effect. */
#pragma once

#include "agent/agent.h"

void signals_init(void);

/* Leaves the fatal signals to the kernel again, and takes no more requests for a snapshot. */
void signals_stop_watching(void);
void signals_reset_in_child(void);

/* An exit must not win against a fatal signal that came first, only because a scan held that up. */
void signals_die_if_overtaken(void);

/* Notes a signal that would have killed the process by now, were it not for the agent's handler. Call it
 * before the scan: afterwards another thread may have taken the signal, and not yet have noted it. */
void signals_note_pending(void);
