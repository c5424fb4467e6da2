/* The pointers in memory that a scan can't read: pinned memory once its context has gone, and GPU or managed
 * memory at any time. They are saved while the driver can still give them. */
#pragma once

#include "agent/handles/resources.h"

/* The words that a resource or a __device__ variable keeps things by. Also with threads stopped. */
struct range contents_of(const struct resource *resource);

/* These two enter the agent themselves. The second reads the program's managed memory, and with `all` its
 * device memory and variables too. */
void contents_save_pinned_if_exiting(void);
void contents_save_gpu(bool all);

/* Whether the program's own code, and not NVIDIA's or a Python package's, has a GPU resource open. Needs
 * agent_enter. */
bool contents_has_programs(bool only_managed);
