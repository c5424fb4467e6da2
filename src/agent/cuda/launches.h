/* Counts kernel launches, which tell work from shutdown. Safe outside the agent once the ledger is open. */
#pragma once

/* A function that does what on_launch does and calls `real`, or NULL if all are taken. The general hook would
 * add 4% to each launch. */
void *launches_bind(void *real, int kernel_argument);

void launches_count(void);
