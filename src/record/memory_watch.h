/* Follows the cgroup's use of memory. At its limit the kernel may kill the whole container, culeak included,
 * so whatever is to be learnt must be saved before. */
#pragma once

#include "record/cgroup.h"

enum { MEMORY_WATCH_SAMPLES = 64 };

struct memory_watch {
    struct cgroup cgroup;
    struct cgroup_memory now, before;
    uint64_t now_ns, before_ns;
    struct memory_sample {
        double seconds, bytes;
    } samples[MEMORY_WATCH_SAMPLES]; /* Evenly over the whole run. */
    size_t sample_count, readings, stride;
    int64_t room_at_snapshot_bytes; /* 0 before the first. */
};

void memory_watch_init(struct memory_watch *watch, struct arena *arena);

/* Returns whether it was time for a new reading. */
bool memory_watch_read(struct memory_watch *watch);

/* -1 with no limit. */
int64_t memory_watch_room_bytes(const struct memory_watch *watch);

/* At the pace of the run's later half; -1 unless use rose steadily through that. */
int64_t memory_watch_seconds_left(const struct memory_watch *watch);

/* Whether a snapshot should be taken now, of a job of this resident size. If so, it counts as taken. */
bool memory_watch_claim_snapshot(struct memory_watch *watch, int64_t resident_bytes);
