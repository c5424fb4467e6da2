/* The tree of stacks. Lookups take no lock. Needs agent_enter. */
#pragma once

#include "agent/os/os.h"

/* Guards the ledger's frames, nodes and sites, and the indexes over them. */
extern struct lock stacks_lock;

/* The stack that is `parent` with one more frame inside it. */
uint32_t stacks_child(uint32_t parent, uint32_t frame);

/* A word that belongs to a stack, for the head of its list of sites. NULL on failure. */
uint32_t *stacks_first_site(uint32_t stack);

/* Calls `visit` on the frames of a stack from the innermost, until it returns false. Safe anywhere. */
void stacks_each_frame(uint32_t stack, bool (*visit)(const struct ledger_frame *frame, void *state),
                       void *state);

void stacks_reset_in_child(void);
