/* The kernel does not say whether a signal was sent to one process or to its whole group. A second process in
 * the group, which nobody knows of, has it only in the latter case. */
#pragma once

#include <stdbool.h>

/* All zeros if there is none. */
struct witness {
    int pid, socket;
};

struct witness witness_start(void);

/* Takes the signal from the witness, if it has it. To be asked for each that the command gets. */
bool witness_got(struct witness *witness, int number);

void witness_end(struct witness *witness);
