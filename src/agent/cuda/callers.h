/* Whether a GPU resource was made by the program's own code. The analysis decides that; this is only good
 * enough to spare NVIDIA's libraries and Python's packages some work that is done for the program's sake.
 * Needs agent_enter. */
#pragma once

#include "agent/unwind/modules.h"

bool callers_is_own(uint32_t site);

/* NULL if it is not the program's own, or is not loaded. */
const struct module *callers_own_module(uint32_t site);
