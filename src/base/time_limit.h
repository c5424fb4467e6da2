#pragma once

#include <stdbool.h>

/* Abandons `work`, and returns false, once it has used this much processor time. So it must take no lock and
 * allocate nothing. For one thread at a time. If the system has no timer to spare, there is no limit. */
bool time_limit_run(void (*work)(void *state), void *state, int milliseconds);
