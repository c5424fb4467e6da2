/* The memory limit of the command's cgroup, of version 1 or 2. */
#pragma once

#include "base/arena.h"

struct cgroup {
    const struct cgroup_files *files;
    text_array folders; /* Its own and those above it, as far as they can be seen and have a limit. */
};

struct cgroup_memory {
    int64_t limit_bytes; /* 0 if there is none. */
    int64_t used_bytes;  /* Without the cache of files, which the kernel drops before it kills. */
};

struct cgroup cgroup_find(struct arena *arena);

/* Of the level that has the least room left. */
struct cgroup_memory cgroup_read(const struct cgroup *cgroup);
