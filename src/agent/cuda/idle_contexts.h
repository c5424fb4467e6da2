/* Finds the contexts that run no kernel. Each takes hundreds of MiB all the same. */
#pragma once

#include <stdint.h>

/* How many live contexts have yet to run one. While there are none, a launch need not say where it goes. */
extern unsigned idle_contexts_count;

/* A context is named by its scope: see contexts_current. Adding one that is known does nothing. These two
 * enter the agent themselves. */
void idle_contexts_add(uintptr_t scope, uint32_t site);
void idle_contexts_note_launch(void);

/* Needs agent_enter. */
void idle_contexts_remove(uintptr_t scope);

void idle_contexts_reset_in_child(void);
