#include "analysis/measure/relatives.h"

#include "analysis/measure/history.h"
#include "analysis/thresholds.h"

static bool ran_kernels(const struct process *process) {
    const struct series *time = series_from(process, SERIES_TIME);
    return process->shutdown_launches || (time && time->last_launches);
}

struct relatives relatives_of(const struct capture *capture, const struct process *process) {
    struct relatives relatives = {0};
    bool is_idle = process->uses_cuda && !ran_kernels(process);
    ARRAY_EACH(other, capture->processes) {
        if (other->start_ns >= process->end_ns || process->start_ns >= other->end_ns) continue;
        if (is_idle && other->uses_cuda && ran_kernels(other)) relatives.others_ran_kernels = true;
        bool is_worker = other->is_fork && other->parent_pid == process->pid &&
                         seconds_of(other->end_ns - other->start_ns) >= MIN_RISE_SECONDS;
        if (is_worker && other->start_ns > relatives.last_worker_ns)
            relatives.last_worker_ns = other->start_ns;
    }
    return relatives;
}
