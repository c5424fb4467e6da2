/* What only a framework's pool can tell: which tensors made the highest peak, how they came to be freed, and
 * why the pool ran out. */
#pragma once

#include "agent/handles/resources.h"
#include "agent/sites/sites.h"

/* These two need resources_lock, and come after the site's totals have changed. */
void tensors_note_made_locked(const struct resource *tensor);
void tensors_note_freed_locked(const struct resource *tensor);

/* The cycle collector begins or ends a run on this thread. Safe anywhere. */
void tensors_note_collection(bool begins);

/* The pool gives up. Enters the agent itself, and calls the observer from there. */
void tensors_ran_out(struct caller caller, struct call *call, uint64_t size_bytes, int device);
void tensors_on_out_of_memory(void (*observer)(void));

void tensors_reset_in_child(void);
