/* Starts the program with the agent preloaded, and passes signals on to it. */
#pragma once

#include <signal.h>

#include "base/arena.h"
#include "record/witness.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* The file that execvp would run, or NULL. */
const char *launch_find(struct arena *arena, const char *name);

/* Why the agent can't be loaded into this file, or NULL. */
const char *launch_obstacle(const char *path);

/* Returns 0 if the program can be watched; otherwise reports why not, and returns the exit status for it. */
int launch_check(const char *name);

struct child {
    int pid;
    int wait_status;
    bool has_ended;
    sigset_t awaited;
    struct witness witness;
};

/* Returns 0 or, after a report, an exit status. From here on the signals that are passed on stay blocked, so
 * that the report is still written. */
int launch_start(struct child *child, char *const *command, const char *ledger_folder);

/* Returns early if the program ends. */
void launch_wait(struct child *child, uint64_t duration_ns);
