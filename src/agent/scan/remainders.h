/* What is left of a system call that a signal has cut short, and how the handler does it. See resume.h. */
#pragma once

#include "agent/os/arch.h"

enum remedy {
    REMEDY_NONE,
    REMEDY_REPEAT,
    REMEDY_KERNELS_DEADLINE,
    REMEDY_OWN_DEADLINE,
    REMEDY_SOCKETS_DEADLINE,
    REMEDY_TRANSFER
};
enum remedy remainder_remedy(const struct system_call *call);

/* Whether one of the program's signals is waiting, which this thread could take. */
bool remainder_has_signal(const ucontext_t *context);

/* Sets the call's result, or returns false if the call is to be made again. */
bool remainder_run(const ucontext_t *context, struct system_call *call);

struct remainder {
    struct unmasked_call step; /* First, since the next signal finds the rest by it. */
    const ucontext_t *context; /* The program's. */
    void *place[5];            /* Where that signal's handler jumps back to. */
};
