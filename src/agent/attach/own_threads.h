/* Threads of the agent's own. They are detached, and take none of the program's signals. */
#pragma once

#include <stdbool.h>

bool own_threads_start(void *(*run)(void *), void *argument);

/* Each calls this first. */
void own_threads_begin(void);
