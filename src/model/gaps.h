/* What the agent can fail to observe. Captures store these numbers, so new ones go last. */
#pragma once

#include <stdbool.h>

enum gap {
    GAP_LEDGER_FULL,
    GAP_NO_MEMORY,
    GAP_TOO_MANY_SITES,
    GAP_OWN_ALLOCATOR,
    GAP_SCAN_FAILED,
    GAP_THREAD_RAN_ON,
    GAP_UNTRACKED_CALL,
    GAP_BYPASSED,
    GAP_CHILD_UNSEEN,
    GAP_HOOK_ABANDONED,
    GAP_LOCK_STUCK,
    GAP_DEEP_BOUND,
    GAP_SCRIPT_FRAMES,
    GAP_MARK_NAMES,
    GAP_HISTORY_FULL,
    GAP_FIXED_LIMIT,
    GAP_RANGE_DEPTH,
    GAP_STACK_DEPTH,
    GAP_DEVICE_HEAP,
    GAP_GPU_UNREAD,
    GAP_NO_CUDA_UNDER_ASAN,
    GAP_CONFINED,
    GAP_SAMPLED,
    GAP_COUNT
};
_Static_assert(GAP_COUNT <= 32, "the ledger has one word for them");

/* A limit is a doubt, and does not fail a run. It hides no loss of what culeak tracks, or else the user
 * asked for it. */
static inline bool gap_is_only_limit(enum gap gap) {
    return gap == GAP_MARK_NAMES || gap == GAP_HISTORY_FULL || gap == GAP_RANGE_DEPTH ||
           gap == GAP_STACK_DEPTH || gap == GAP_DEVICE_HEAP || gap == GAP_GPU_UNREAD || gap == GAP_SAMPLED;
}
