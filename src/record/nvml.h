/* The driver's own figure for a process's GPU memory. NVML is slow to start, so a thread of its own asks it.
 */
#pragma once

#include "model/terms.h"

#include <stdint.h>

/* The latest figure, or -1. The first call starts the asking. */
int64_t nvml_process_bytes(int pid);

/* Why a process may have no figure. */
enum nvml_state nvml_state(void);

/* Such as "580.178.04", or NULL. */
const char *nvml_driver_name(void);
