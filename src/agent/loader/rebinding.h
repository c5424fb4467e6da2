/* Changes what a name resolves to, where preloading can't: for a function that the agent must not export,
 * since programs test for its presence, or one that is looked up past the agent. Works without a ledger. The
 * thread must be busy, and hold no lock. */
#pragma once

#include "agent/unwind/modules.h"

/* Fills in the span, bias and headers of the module that holds `address`. */
bool rebinding_describe(const void *address, struct module *module);

/* Changes one word of a module, whatever its protection. */
void rebinding_write(const struct module *module, uintptr_t address, uintptr_t word);

/* Returns the function to use instead, or NULL. */
typedef void *rebinding_choice(const struct module *module, const char *name, void *function);

/* Makes later lookups that end in `module` give the chosen functions. With `also_past`, it changes what
 * loaded modules have already been given too, which is only safe before any of them has called it. */
void rebinding_apply(const struct module *module, rebinding_choice *choose, bool also_past);

/* Visits each word of `module` that the loader fills with a symbol's address. `is_unbound` says that it will
 * do so only at the first call. */
typedef void rebinding_visitor(void *state, const char *name, uintptr_t *slot, bool is_unbound);
void rebinding_each_slot(const struct module *module, rebinding_visitor *visit, void *state);

/* Gives the name of each symbol that `module` takes from another, perhaps more than once. This one takes no
 * lock. */
void rebinding_list_imports(const struct module *module, void (*visit)(const char *name));
