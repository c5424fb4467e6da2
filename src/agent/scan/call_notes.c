#include "agent/scan/call_notes.h"

THREAD_LOCAL struct call_note call_note;

void call_note_take(long number, long first, long second) {
    struct timespec now;
    /* A sanitizer that is still starting can't yet be asked for the time. */
    if (!agent_is_constructed || !*agent_recording || clock_gettime(CLOCK_MONOTONIC_COARSE, &now) != 0)
        return;
    call_note = (struct call_note){call_note_key(first, second),
                                   (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec, number};
}
