/* The driver's own figure for a process's GPU memory. NVML is slow to start, so a thread of its own asks it.
 */
#pragma once

#include "model/terms.h"

#include <stdint.h>

/* The latest figure, or -1, and when NVML was asked for it. The first call starts the asking. */
int64_t nvml_process_bytes(int pid, uint64_t *asked_ns);

/* Why a process may have no figure. */
enum nvml_state nvml_state(void);

/* Such as "580.178.04", or NULL. */
const char *nvml_driver_name(void);
