/* What the other processes of a run say about one. */
#pragma once

#include "model/capture.h"

struct relatives {
    bool others_ran_kernels; /* While this one lived, and ran none. */
    int64_t last_worker_ns;  /* When it last forked a child that went on to work as the same program; or 0. */
};

struct relatives relatives_of(const struct capture *capture, const struct process *process);
