#pragma once

#include "base/arena.h"

/* The version of NVIDIA's Python package that installed this file, or NULL. Such a file's name has only the
 * major version, where a system's has all of it. */
const char *package_version(struct arena *arena, const char *path);
