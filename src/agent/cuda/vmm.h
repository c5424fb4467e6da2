/* The records of physical memory, for multicast.c. Memory is named by its record's index, and 0 is none. */
#pragma once

#include "agent/handles/resources.h"

/* Enters the agent and takes resources_lock, which the rest need. */
bool vmm_begin(void);
void vmm_end(void);

struct resource *vmm_record_at(uint32_t index);
uint32_t vmm_memory_of_locked(uintptr_t handle);

/* A mapping that overlaps `span`, or NULL. */
struct resource *vmm_find_mapping_locked(struct range span);

/* Removes a use or a binding, and with the last one its memory. */
void vmm_drop_use_locked(struct resource *use);

/* Drops what is bound to a multicast object's record, or to an endpoint's key. */
void vmm_drop_bindings_locked(uintptr_t group);
