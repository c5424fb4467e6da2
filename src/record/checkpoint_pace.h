/* When a checkpoint is worth writing. An idle job must not wear out a disk, or load a shared file system. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job_state {
    int64_t host_bytes, gpu_bytes, resident_bytes;
    uint64_t processes, mishaps; /* The latter sums up gaps, failed releases and running out of memory. */
    uint64_t changes;            /* Rises with any other. */
};

struct checkpoint_pace {
    struct job_state written, at_large_change;
    uint64_t earliest_ns, written_ns, large_change_ns;
};

void checkpoint_pace_init(struct checkpoint_pace *pace);
bool checkpoint_is_due(struct checkpoint_pace *pace, const struct job_state *state);

/* After a failure, none is due again. */
void checkpoint_note(struct checkpoint_pace *pace, const struct job_state *state, uint64_t start_ns,
                     bool was_written);
