/* A process's open descriptors, as /proc shows them. */
#pragma once

#include "base/arena.h"

/* -1 if they can't be read. */
int64_t descriptors_count(int pid);

/* What most of them refer to: a file, the files of one folder, or a type such as "socket". */
struct commonest_file {
    char name[256];
    int64_t count;
};
struct commonest_file descriptors_commonest(int pid);

/* One of NVIDIA's device files that it has open, or NULL. */
const char *descriptors_gpu_file(struct arena *arena, int pid);
