/* Whether the driver's requests to the kernel can be taken for the process's GPU memory. */
#pragma once

#include "analysis/measure/history.h"
#include "model/books.h"

struct request_check {
    enum gpu_source source;
    int64_t excess_bytes; /* NVML's figure less their sum, when both were last of one moment; or 0. */
    double *sums;         /* By timed sample, counted from 0. */
};

/* `histories` is by link. */
struct request_check requests_check(struct arena *arena, const struct process *process,
                                    const struct site_history *histories);
