/* A relay is one buffer that several lines reallocate, such as a string that they all append to. It passes
 * from site to site, so that no site and no line seems to rise. */
#pragma once

#include "model/capture.h"

struct relay {
    ARRAY(int64_t) sites; /* Links. The first is the last to hold the buffer. */
};
typedef ARRAY(struct relay) relay_array;

/* One buffer can be found in several series. */
relay_array relays_find(struct arena *arena, const struct process *process);
