/* How much of each card a process left free at its peak. */
#pragma once

#include "model/capture.h"

struct headroom {
    int64_t device, free_bytes;
};

typedef ARRAY(struct headroom) headroom_array;

headroom_array headroom_of_cards(struct arena *arena, const struct process *process);

/* -1 if the card's size is unknown. */
int64_t headroom_free_bytes(headroom_array cards, int device);
