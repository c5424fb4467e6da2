/* cudart, and each library that has a copy of it, looks the driver's functions up once and keeps them in its
 * own data. What it was given are the driver's exports, so they are found by their values. */
#pragma once

#include "agent/unwind/modules.h"

/* Lists the hooked functions of the driver, if that is loaded. */
void driver_pointers_prepare(void);

/* Replaces each of them in the module's variables with a stub. The module must stay loaded. */
void driver_pointers_replace(const struct module *module);
