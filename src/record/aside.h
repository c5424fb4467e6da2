/* Work in a forked copy of the command. Naming frames can take seconds and much memory; meanwhile signals
 * must be passed on and samples taken, and the job must not be pushed over its memory limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct aside {
    int pid; /* 0 if nothing is running. */
    uint64_t start_ns, end_ns;
};

/* Returns true in the copy, which must end by _exit. It prints nothing, and ends early if it needs more than
 * `room_bytes`, unless that is negative. */
bool aside_start(struct aside *aside, int64_t room_bytes);

bool aside_is_running(struct aside *aside);
void aside_wait(struct aside *aside);
void aside_stop(struct aside *aside);
