/* Works out whose code a frame of another tool's log is, from less than a run would give. These know Windows
 * names too, and do not look at this machine's files. Any text may be NULL unless it is all there is. */
#pragma once

#include <stdbool.h>

#include "model/terms.h"

/* With debug information the tools name a source file in place of the module. This guesses the C library, the
 * loader or an interpreter from it, or else gives NULL. */
const char *logged_runtime_module(const char *function, const char *file);

enum maker logged_maker(const char *module);
bool logged_is_installed(const char *module);

/* Whether the frame is the tool's own allocator, which stands for the call. */
bool logged_is_allocator(const char *function, const char *file, const char *module);

/* Whether it is the driver or the sanitizer beneath a CUDA call, which a run would not show. */
bool logged_is_beneath_cuda_call(const char *module);

/* The framework that a module or a function belongs to, if its name shows that; or NULL. */
const char *logged_framework(const char *module, const char *function);

/* The functions that a whole stack ends in. */
extern const char logged_outermost_calls[];

/* What only happens to run inside a creating call: the driver's start-up, and loading code. */
extern const char logged_start_up_calls[];
