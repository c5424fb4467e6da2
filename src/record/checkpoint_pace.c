#include "record/checkpoint_pace.h"

#include <stdlib.h>

#include "base/files.h"

enum {
    SHORTEST_PERIOD_MS = 600,
    LONGEST_PERIOD_SECONDS =
        300, /* Also with no change at all, so that a killed job's length is about right. */
    REST_PER_WORK = 5,
    LARGE_TRACKED_BYTES = 1 << 20,
    LARGE_RESIDENT_BYTES = 16 << 20,
    LARGE_PROCESSES_ONE_IN = 16, /* A script that polls starts a process each time. */
    SMALL_WAITS_ONE_PART_IN = 4, /* Of the time since the last large change. */
};

void checkpoint_pace_init(struct checkpoint_pace *pace) {
    uint64_t time_ns = now_ns();
    *pace = (struct checkpoint_pace){.earliest_ns = time_ns + SHORTEST_PERIOD_MS * MILLISECOND_NS,
                                     .written_ns = time_ns,
                                     .large_change_ns = time_ns};
}

static bool is_large_change(const struct job_state *from, const struct job_state *to) {
    return llabs(to->host_bytes - from->host_bytes) + llabs(to->gpu_bytes - from->gpu_bytes) >=
               LARGE_TRACKED_BYTES ||
           llabs(to->resident_bytes - from->resident_bytes) >= LARGE_RESIDENT_BYTES ||
           to->mishaps > from->mishaps ||
           to->processes > from->processes + from->processes / LARGE_PROCESSES_ONE_IN;
}

bool checkpoint_is_due(struct checkpoint_pace *pace, const struct job_state *state) {
    uint64_t time_ns = now_ns(), waited_ns = time_ns - pace->written_ns;
    if (time_ns < pace->earliest_ns) return false;
    if (is_large_change(&pace->at_large_change, state)) {
        pace->at_large_change = *state;
        pace->large_change_ns = time_ns;
        return true;
    }
    bool has_changed = state->changes != pace->written.changes || state->processes != pace->written.processes;
    return waited_ns >= LONGEST_PERIOD_SECONDS * SECOND_NS ||
           (has_changed && waited_ns >= (time_ns - pace->large_change_ns) / SMALL_WAITS_ONE_PART_IN);
}

void checkpoint_note(struct checkpoint_pace *pace, const struct job_state *state, uint64_t start_ns,
                     bool was_written) {
    uint64_t fair_ns = REST_PER_WORK * (now_ns() - start_ns),
             shortest_ns = SHORTEST_PERIOD_MS * MILLISECOND_NS;
    pace->written = *state;
    pace->written_ns = start_ns;
    pace->earliest_ns = was_written ? start_ns + (fair_ns > shortest_ns ? fair_ns : shortest_ns) : UINT64_MAX;
}
