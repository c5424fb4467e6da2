/* Finds the virtual functions of a module's C++ classes. The thread must be busy, and hold no lock. */
#pragma once

#include "agent/unwind/modules.h"

/* By their symbols, exported or not. Those that it lacks are NULL. */
void virtuals_find_functions(const struct module *module, const char *const *names, void **functions,
                             size_t count);

/* In each table that has it. Returns whether there was one. */
bool virtuals_replace(const struct module *module, const void *function, const void *replacement);

/* By the name that typeid gives, which even a stripped module has; or NULL. */
void *virtuals_table_of(const struct module *module, const char *type_name);
