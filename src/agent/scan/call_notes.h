/* When a thread began its latest call that may wait. For some timeouts the kernel keeps no deadline across a
 * signal, and only this tells how much of one is left. Safe anywhere. */
#pragma once

#include <time.h>

#include "agent/agent.h"
#include "agent/os/arch.h"

struct call_note {
    uint64_t key; /* A hash of the first two arguments, since a pointer here would be a root. */
    uint64_t start_ns;
    long number; /* Or ARCH_NUMBER_UNKNOWN. */
};
extern THREAD_LOCAL struct call_note call_note;

/* The coarse clock costs next to nothing, and lags by at most one tick. */
enum { CALL_NOTE_LAG_NS = 10000000 };

/* Only the lower half of an int's register is defined. */
static inline uint64_t call_note_key(long first, long second) {
    return ((uint64_t)(uint32_t)first << 32 | (uint32_t)second) * 0x9e3779b97f4a7c15u | 1ull << 63;
}

void call_note_take(long number, long first, long second);
