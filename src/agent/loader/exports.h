/* Finds a module's exports without the loader, whose lock and dlerror are out of bounds inside a hook. */
#pragma once

#include "agent/unwind/modules.h"

/* The table that an entry of the dynamic section points to, or NULL. */
const void *exports_table(const struct module *module, long tag);

/* NULL unless the module itself defines the symbol. Needs only its bias and headers. Safe anywhere. */
void *exports_find(const struct module *module, const char *name);
