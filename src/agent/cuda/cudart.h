/* Tells the CUDA runtime's calls of the driver from those of the module that it is linked into.
 *
 * cudart fills its table of the driver's calls from one function. That function is known by two things that
 * no release can do without: its module has the runtime's error names, and it asks for the calls in
 * `landmarks`. The order, versions and addresses of the lookups differ between releases, and play no part.
 * The landmarks may come last, so each lookup is tagged with its asker, which is judged when the call is
 * made. All of these enter the agent themselves. */
#pragma once

#include "agent/unwind/modules.h"

/* Stands for whichever function filled a table before the agent came. The first call through the table then
 * shows where cudart lies. */
enum { CUDART_UNSEEN_ASKER = 1 << 30 };

/* For a module that has such a table. It goes by the error names alone, and does not enter the agent. */
bool cudart_may_be_in(const struct module *module);

/* Notes a lookup by dlsym or cuGetProcAddress. Returns the asking function's number within its module, or 0
 * if it can't be cudart's. Numbers, unlike addresses, let the modules share their stubs. */
unsigned cudart_note_lookup(const char *name, uintptr_t pc);

/* Notes a dlsym of cuGetProcAddress. */
void cudart_note_opener(uintptr_t pc);

/* Notes a call through what `asker` looked up, and returns whether cudart is making it. */
bool cudart_note_call(unsigned asker, uintptr_t pc);
