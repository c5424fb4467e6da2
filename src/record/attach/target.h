/* What can be learnt of a process from /proc, without touching it. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

struct target {
    int pid;
    uid_t user;
    gid_t group;
    const char *program;
};

/* Reports why the process can't be attached, and what to do about it. */
bool target_examine(struct target *target, struct arena *arena, const char *pid_text, const char *agent);

/* Reports that the kernel has refused ptrace. */
bool target_refused(const struct target *target);

/* The value of a line of /proc/PID/status, or -1. */
long target_status(int pid, const char *field);
