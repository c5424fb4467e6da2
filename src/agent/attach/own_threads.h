/* Threads of the agent's own. They are detached, and take none of the program's signals. */
#pragma once

#include <stdbool.h>

bool own_threads_start(void *(*run)(void *), void *argument);

/* Each calls this first. */
void own_threads_begin(void);

/* Takes this thread's processor time off the program's, where it would pass for work. Long jobs call it
 * often, or the program's clock would be seen to go back. It does nothing on any other thread. */
void own_threads_leave_out_time(void);
