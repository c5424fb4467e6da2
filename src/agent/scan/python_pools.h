/* Python carves its small objects from pools, and does not clear those that die. What they pointed to is
 * freed too, and malloc soon gives its address to another block. So read as they are, the pools would hide
 * most of the first blocks that a script loses. */
#pragma once

#include "agent/scan/state.h"

/* Calls `visit` on all of `span` but Python's dead objects, and on the addresses that its ints hold. */
void python_pools_visit_live(struct range span, words_visitor *visit, void *state);

/* Whether the word at `slot`, which points so far into a block, is to be ignored. */
bool python_pools_word_is_stale(uintptr_t slot, uintptr_t offset);
