/* Whether this process is being recorded, and what the record lacks. */
#pragma once

#include "agent/os/macros.h"
#include "model/gaps.h"

/* Nonzero while recording. It lies on a page that fork wipes, so any kind of fork leads to the guard's slow
 * path before the child can touch its parent's ledger. */
extern const volatile int *agent_recording;

/* From now on the hooks only forward, in forked children too. */
void agent_stop_recording(void);

/* Whether the heap may have blocks that were never recorded. Safe anywhere. */
bool agent_missed_blocks(void);

/* Whether the ledger is this process's own: false in a vfork child. Safe in a signal handler. */
bool agent_owns_ledger(void);

/* Safe anywhere. Only a gap's first detail is kept; it may be NULL. */
void agent_gap(enum gap gap, const char *detail);
