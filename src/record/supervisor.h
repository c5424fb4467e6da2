/* Runs a program under the agent, and follows every process that it starts, until there is a capture. */
#pragma once

#include "model/capture.h"

struct recording {
    char *const *command;
    const char *capture_pattern; /* Where checkpoints go, or NULL. */
    bool keep_all_sites;

    /* If set, it is called every few seconds with the run so far, named but not scanned. That happens in a
     * process of its own, whose messages are dropped. `pid` is the program's. */
    void (*observe)(void *observer, struct capture *capture, int pid);
    void *observer;

    /* Results. */
    struct capture capture; /* Its frames are not yet named. */
    const char *capture_path;
    int program_status;
};

/* Returns 0 or, after a report, the exit status for a program that could not be run or watched. */
int supervisor_record(struct recording *recording);

/* Expands %p, %h, %r, %q{NAME} and %%. Reports a bad pattern and returns NULL. */
const char *capture_path_expand(struct arena *arena, const char *pattern, int pid);

/* The pattern for culeak.PROGRAM.PID, then `suffix`. */
const char *capture_path_default(struct arena *arena, const char *program, const char *suffix);
