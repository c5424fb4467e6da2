/* Counts kernel launches, which tell work from shutdown. Safe anywhere once the ledger is open. */
#pragma once

/* A function that counts a launch and jumps to `real`, or NULL if all are taken. The general hook would add
 * 4% to each launch. */
void *launches_bind(void *real);

void launches_reset_in_child(void);
