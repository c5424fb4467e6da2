/* Scans on request while the program runs. Whoever asks claims the ledger's snapshot_step and names the file;
 * the agent scans; the culeak command writes the capture; the one who asked frees the claim. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "agent/ledger.h"

/* From the handler of a request that came from outside. Returns the system call that the thread was seen in.
 */
struct ledger_call snapshot_serve(const ucontext_t *context);

/* culeak_snapshot. */
int snapshot_take(const char *path, bool is_brief);
