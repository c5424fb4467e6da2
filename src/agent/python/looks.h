/* Has culeak's Python module look for the variables that hold the piles. That takes the GIL and runs Python,
 * so a hook only asks for it. The main thread then looks between two instructions, or any thread at a step, a
 * mark or a collection. */
#pragma once

#include "agent/python/api.h"

/* The second is for gc.callbacks. */
python_function looks_start, looks_on_collection;

/* Needs the GIL. With `at_once`, it looks at any pile, whatever that costs. Returns false if Python is left
 * with an exception, which can only be the program's own, as from a signal handler. */
bool looks_run(bool at_once);

/* Also for a new attachment. */
void looks_reset_in_child(void);
