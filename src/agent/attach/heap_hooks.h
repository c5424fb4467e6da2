/* The heap's hooks in an attached process. Blocks come and go past them, before the attach and after it, so
 * unlike the preloaded ones these change no size and clear nothing. */
#pragma once

#include "agent/unwind/modules.h"

/* What the agent's own threads allocate is not the program's. */
extern THREAD_LOCAL bool heap_hooks_ignore_thread;

void heap_hooks_init(void);

/* Reports a gap if the program calls its allocator directly. Only the loader's free is hooked then. */
void heap_hooks_check(void);

/* Whether the module replaces glibc's allocator. It may hold its locks as it calls anything. */
bool heap_hooks_is_allocator(const struct module *module);

/* The hook for a function that `module` calls, or NULL; and the function that the hook forwards to. */
void *heap_hooks_find(const struct module *module, const char *name, void **real);
