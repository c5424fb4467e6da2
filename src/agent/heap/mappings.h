/* The mappings that the program, its libraries and its allocator asked for, but for those of devices. Unless
 * noted, these are safe in a signal handler: one may map memory too, or suspend the thread for a garbage
 * collector that does. */
#pragma once

#include "agent/agent.h"
#include "agent/os/os.h"

enum { MAPPINGS_NEW_FAMILY, MAPPINGS_BREAK };

struct mapping {
    struct range span;
    uint32_t site;      /* 0 if inherited, or the allocator's. */
    uint32_t family;    /* The same for all that was carved from one mapping, or taken with sbrk. */
    bool is_allocators; /* Heap, and so no root. */
    bool is_reserved;   /* It has no access rights, so it is not counted as memory. */
    bool was_reserved;  /* It was made so. */
    bool is_file_view;
};

/* With `carves`, it joins the family of what it replaces. */
void mappings_add(struct mapping mapping, bool carves);

/* Returns one of the mappings that it cut, or an empty one. */
struct mapping mappings_erase(struct range span);

/* Commits what was reserved within `span`, or takes that back. */
void mappings_set_access(struct range span, bool has_access);

/* The mapping that begins here. */
bool mappings_find(uintptr_t start, struct mapping *found);

/* Takes the lock unless threads are stopped. */
void mappings_each(void (*visit)(const struct mapping *mapping, void *state), void *state, bool are_stopped);

/* Sorted by address. Only with threads stopped. */
const struct mapping *mappings_all(size_t *count);

/* From now on, those that exist count for no site. */
void mappings_disown(void);
void mappings_reset_in_child(void);
