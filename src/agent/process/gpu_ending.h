/* What must be learnt about the GPU's resources before the final scan, which comes after the driver has gone.
 */
#pragma once

#include "agent/scan/scan.h"
#include "agent/unwind/walk.h"

/* Not from inside one of its calls, as when a signal handler exits. */
bool gpu_ending_can_call_driver(struct caller caller);

/* As exit begins. `roots` says how much of the exiting thread's stack is live. */
void gpu_ending_begin(struct scan_request roots, bool can_call_driver);
