#include "record/memory_watch.h"

#include <math.h>

#include "base/files.h"

enum {
    PERIOD_MS = 50,
    FEWEST_SAMPLES = 16,
    NEAR_PERCENT = 85,
    NEAR_IF_FAST_PERCENT = 50, /* If the rest would be gone within LEAD_SECONDS. */
    LEAD_SECONDS = 1,
    JOB_AT_LEAST_ONE_PART_IN = 10, /* Of the limit. A smaller job merely shares a full cgroup. */
    SCAN_NEEDS_ONE_PART_IN = 25, /* Of the job's size. With less room, the scan itself could get it killed. */
};

void memory_watch_init(struct memory_watch *watch, struct arena *arena) {
    *watch = (struct memory_watch){.cgroup = cgroup_find(arena), .stride = 1};
}

bool memory_watch_read(struct memory_watch *watch) {
    uint64_t time_ns = now_ns();
    if (!watch->cgroup.folders.count || time_ns < watch->now_ns + PERIOD_MS * MILLISECOND_NS) return false;
    watch->before = watch->now;
    watch->before_ns = watch->now_ns;
    watch->now = cgroup_read(&watch->cgroup);
    watch->now_ns = time_ns;
    if (watch->readings++ % watch->stride) return true;
    if (watch->sample_count == MEMORY_WATCH_SAMPLES) {
        watch->sample_count /= 2;
        watch->stride *= 2;
        for (size_t i = 0; i < watch->sample_count; i++) watch->samples[i] = watch->samples[2 * i];
    }
    watch->samples[watch->sample_count++] =
        (struct memory_sample){(double)time_ns / SECOND_NS, (double)watch->now.used_bytes};
    return true;
}

int64_t memory_watch_room_bytes(const struct memory_watch *watch) {
    int64_t room_bytes = watch->now.limit_bytes - watch->now.used_bytes;
    return !watch->now.limit_bytes ? -1 : room_bytes > 0 ? room_bytes : 0;
}

static int ascending(const void *left, const void *right) {
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* The median of the slopes between all pairs, which neither a sawtooth nor one step moves much. */
static double slope(const struct memory_sample *samples, size_t count) {
    double slopes[MEMORY_WATCH_SAMPLES * MEMORY_WATCH_SAMPLES / 8];
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            slopes[found++] =
                (samples[i].bytes - samples[j].bytes) / (samples[i].seconds - samples[j].seconds);
    array_sort(slopes, found, sizeof *slopes, ascending);
    return found ? slopes[found / 2] : 0;
}

int64_t memory_watch_seconds_left(const struct memory_watch *watch) {
    const double longest_seconds = 1e9;
    size_t count = watch->sample_count / 2;
    const struct memory_sample *later = watch->samples + watch->sample_count - count;
    if (!watch->now.limit_bytes || watch->sample_count < FEWEST_SAMPLES || slope(later, count / 2) <= 0 ||
        slope(later + count / 2, count - count / 2) <= 0)
        return -1;
    double peak_bytes = (double)watch->now.used_bytes, rate = slope(later, count);
    for (size_t i = 0; i < count; i++) peak_bytes = fmax(peak_bytes, later[i].bytes);
    double seconds = rate > 0 ? fmax((double)watch->now.limit_bytes - peak_bytes, 0) / rate : INFINITY;
    return seconds < longest_seconds ? (int64_t)seconds : -1;
}

bool memory_watch_claim_snapshot(struct memory_watch *watch, int64_t resident_bytes) {
    int64_t limit_bytes = watch->now.limit_bytes, used_bytes = watch->now.used_bytes,
            room_bytes = memory_watch_room_bytes(watch);
    if (resident_bytes > used_bytes) resident_bytes = used_bytes; /* Forks count their shared pages again. */
    if (room_bytes <= resident_bytes / SCAN_NEEDS_ONE_PART_IN ||
        resident_bytes < limit_bytes / JOB_AT_LEAST_ONE_PART_IN)
        return false;
    double rate = watch->before_ns ? (double)(used_bytes - watch->before.used_bytes) * SECOND_NS /
                                         (double)(watch->now_ns - watch->before_ns)
                                   : 0;
    int percent = rate * LEAD_SECONDS >= (double)room_bytes ? NEAR_IF_FAST_PERCENT : NEAR_PERCENT;
    /* Again each time that half of the rest has gone, so a job that stays near the limit is left in peace. */
    if (used_bytes < limit_bytes / 100 * percent ||
        (watch->room_at_snapshot_bytes && room_bytes > watch->room_at_snapshot_bytes / 2))
        return false;
    watch->room_at_snapshot_bytes = room_bytes;
    return true;
}
