/* Ties a failed release to the allocation that was meant, while the evidence is there. Needs agent_enter. */
#pragma once

#include "agent/handles/resources.h"
#include "agent/sites/sites.h"

/* How many host ranges are registered with the driver. Written under resources_lock. */
extern size_t misuse_registered_count;
void misuse_count_registration_locked(int change);

/* Remembers a release, in case it comes again. A stack of 0 means that its context took it. */
void misuse_note_release(const struct resource *resource, uint32_t stack);

/* `open` is the resource that the handle names, if any. */
void misuse_note_failure(struct caller caller, struct call *call, enum kind kind, uintptr_t value, int error,
                         const struct resource *open);

void misuse_check_host_release(struct caller caller, struct call *call, struct range span,
                               enum mistake mistake);

/* After this, releases fail through no fault of the program's. */
void misuse_note_shutdown(void);

/* For what is no mistake by itself, but would explain a leak. `meant` may be NULL. */
void misuse_note_hint(struct caller caller, struct call *call, enum kind kind, enum mistake hint,
                      const struct resource *meant);

void misuse_reset_in_child(void);
