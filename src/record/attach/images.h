/* The modules of another process, read with libdw. */
#pragma once

#include <elfutils/libdwfl.h>

#include "base/arena.h"

/* Lists those that are loaded now. NULL on failure. */
Dwfl *images_open(int pid);

enum image_role {
    IMAGE_OTHER,
    IMAGE_LIBC,    /* With the libraries that were apart from it before glibc 2.34. */
    IMAGE_LOCKING, /* The loader, another allocator or the agent, whose locks a thread may hold anywhere. */
    IMAGE_AGENT
};
enum image_role images_role(Dwfl_Module *module);

/* The address of a function in a module of that role, or 0. */
uintptr_t images_function(Dwfl *images, enum image_role role, const char *name);

/* Whether the file, which is loaded, defines malloc. */
bool images_has_allocator(Dwfl *images, const char *path);
