/* Between two attachments, things are freed unseen, so all that was counted is forgotten. Stacks and sites
 * are kept: a thread may still be inside a call that it began during the last one, with their ids in hand. */
#pragma once

#include <stdbool.h>

/* Gives the shadow table's memory back. */
void forgetting_blocks(void);

/* Moves the ledger to the chosen folder, with every total at 0. */
bool forgetting_start_afresh(void);

/* For a forked child, which has not noticed what it has unloaded. */
void forgetting_inherited_modules(void);
