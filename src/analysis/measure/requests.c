#include "analysis/measure/requests.h"

#include <math.h>

#include "analysis/thresholds.h"

static double *sums_of(struct arena *arena, const struct process *process,
                       const struct site_history *histories, sample_array samples) {
    struct level *levels = ARENA_NEW(arena, struct level, samples.count);
    ARRAY_EACH(site, process->sites)
        if (kind_has((enum kind)site->kind, KIND_REQUESTED))
            history_add_levels(process, &histories[LINK_TO(process->sites, site)], samples.items,
                               samples.count, levels);
    double *sums = ARENA_NEW(arena, double, samples.count);
    for (size_t i = 0; i < samples.count; i++) sums[i] = levels[i].bytes;
    return sums;
}

/* NVML's figure and the sum are not read at the same moment. So the last two samples must differ before the
 * sum is given up. */
struct request_check requests_check(struct arena *arena, const struct process *process,
                                    const struct site_history *histories) {
    sample_array samples = timed_samples(arena, process);
    struct request_check check = {.source = process->request_state == REQUESTS_READ     ? GPU_FROM_REQUESTS
                                            : process->request_state == REQUESTS_UNSEEN ? GPU_NO_REQUESTS
                                                                                        : GPU_UNKNOWN_LAYOUT,
                                  .sums = sums_of(arena, process, histories, samples)};
    int misses = 0;
    for (size_t i = samples.count; check.source == GPU_FROM_REQUESTS && i-- > 0;) {
        double measured = (double)samples.items[i]->nvml_bytes, excess = measured - check.sums[i];
        if (measured < 0 || !samples.items[i]->nvml_is_current) continue;
        if (fabs(excess) <= NVML_SLACK_BYTES + NVML_SLACK_SHARE * measured) {
            check.excess_bytes = (int64_t)excess;
            break;
        }
        if (++misses == 2) check.source = GPU_NVML_DIFFERS;
    }
    return check;
}
