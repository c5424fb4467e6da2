/* One buffer that several lines reallocate passes from site to site, and none of them seems to rise. */
#pragma once

#include "analysis/growth.h"

/* Smaller blocks are not followed. */
enum { RELAY_MIN_BYTES = 4096 };

struct relay {
    ARRAY(int64_t) sites; /* Links. The first is the last to hold the buffer. */
    struct growth growth;
};
typedef ARRAY(struct relay) relay_array;

/* Gives a site's kind, call, device, script stack and totals. */
typedef struct site relay_site_reader(void *state, int64_t link);

/* Those that may be rising, by the process's points. One buffer can be found in several series. */
relay_array relays_find(struct arena *arena, const struct process *process, relay_site_reader *read,
                        void *state);
