/* What an allocator other than glibc's needs beyond the malloc family. */
#pragma once

#include "agent/agent.h"
#include "agent/os/os.h"

/* The module that replaces glibc's allocator. Empty if there is none. */
extern struct range other_allocators_span;

/* Leads the allocator's own entry points to hooks or, if it is a sanitizer's, hands the heap over to it.
 * Needed even when nothing is recorded: requests are padded all the same, so sized frees would be wrong. */
void other_allocators_init(void);

bool other_allocators_is_sanitizer(void);

/* The hook to give for dlsym(handle, name), if that would find the very function that the hook forwards to,
 * as it does for ctypes' CDLL("libc.so.6").malloc. Otherwise NULL. */
void *other_allocators_hook_for(void *handle, const char *name);
