/* Which Python package a file came with. Its folder's name may not tell: `pip install --target` fills any
 * folder, even one that the user's own files are in. Paths must be real ones. For one thread only. */
#pragma once

#include "base/arena.h"

bool packages_have_file(const char *path);

/* The version of NVIDIA's package that has this file, or NULL. Such a file's name has only the major version,
 * where a system's has all of it. */
const char *packages_nvidia_version(struct arena *arena, const char *path);
