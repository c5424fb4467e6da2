/* The tree of stacks. Lookups take no lock. Needs agent_enter. */
#pragma once

#include "agent/agent.h"
#include "agent/os/os.h"

/* Guards the ledger's frames, nodes and sites, and the indexes over them. */
extern struct lock stacks_lock;

/* A frame's id shares a word with other things in the caches. */
enum { STACKS_FRAME_BITS = 24 };

/* Reports a gap if not. */
bool stacks_can_add_frame_locked(void);

/* A stack that is being lengthened. Its first new frame takes stacks_lock, for all that follow. */
struct stack_builder {
    uint32_t node;
    bool is_locked;
};

/* Adds a frame inside the others, and returns the new stack. */
uint32_t stacks_push(struct stack_builder *builder, uint32_t frame);

ALWAYS_INLINE uint32_t stacks_finish(struct stack_builder *builder) {
    if (builder->is_locked) lock_release(&stacks_lock);
    return builder->node;
}

/* False if the tree got no memory. What follows must then not be called. */
bool stacks_can_have_sites(void);

/* A stack's first site, or 0. It is set once, after stacks_can_link_locked has said yes. */
uint32_t stacks_first_site(uint32_t stack);
bool stacks_can_link_locked(void);
void stacks_set_first_site_locked(uint32_t stack, uint32_t site);

/* Calls `visit` on the frames of a stack from the innermost, until it returns false. Safe anywhere. */
void stacks_each_frame(uint32_t stack, bool (*visit)(const struct ledger_frame *frame, void *state),
                       void *state);

void stacks_reset_in_child(void);
