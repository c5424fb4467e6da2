/* The agent's own thread, which lives as long as an attachment. It patches new modules, answers the command,
 * and turns recording off when it is asked to or the command is gone. */
#pragma once

#include <stdbool.h>

struct attachment {
    int is_recording;
    int is_tended;
};

/* Turns recording on. */
bool tender_start(struct attachment *attachment);
