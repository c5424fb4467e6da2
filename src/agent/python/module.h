/* The functions of culeak/_agent.py, which the agent puts there itself. Importing ctypes would slow the start
 * of every Python. */
#pragma once

#include "agent/unwind/walk.h"

/* For the call by which that module greets the agent. Enters the agent itself. */
void module_fill_in(struct caller interpreter);

/* Likewise, once python_api has been found. */
void module_add_functions(void);
