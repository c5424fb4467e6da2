/* Works out whose code a logged frame is, from less than a run would give. */
#pragma once

#include "import/log.h"

/* The frame's module. With debug information the tools name a source file instead, and then this is a guess:
 * the C library, the loader or an interpreter, or else `program`. NULL for an address in no known module. */
const char *logged_module(const struct log_frame *frame, const char *program);

/* These two know Windows names too, and do not look at this machine's files. */
enum maker logged_maker(const char *module);
bool logged_is_installed(const char *module);

/* Whether the frame is the tool's own allocator, which stands for the call. */
bool logged_is_allocator(const struct log_frame *frame);

/* Whether it is an inline function of the C++ library's. */
bool logged_is_system_header(const char *function, const char *file);
