/* A context that ends during exit unmaps its pinned memory before the final scan can read it. So the words in
 * it that point to blocks and resources are copied first. */
#pragma once

#include "agent/handles/resources.h"

/* To be called before anything that may end a context. Enters the agent itself. */
void pinned_save_if_exiting(void);

/* What the scan should read for pinned memory. Only with threads stopped. */
struct range pinned_contents(const struct resource *pinned);
