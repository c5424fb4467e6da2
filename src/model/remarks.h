/* What there is to say of a run besides its findings. A remark is a code with a detail and some figures; its
 * sentence is made in report/remarks.c. Captures store the codes, so new ones go last. */
#pragma once

#include <stdint.h>

#include "model/stacks.h"

enum remark_code {
    REMARK_AS_WRITTEN, /* The detail is the whole sentence. */
    REMARK_AGENT_GAP,  /* The figure is an enum gap. */
    REMARK_LEDGER_DAMAGED,
    REMARK_LEDGER_UNREADABLE,
    REMARK_SCAN_REPLACED,
    REMARK_NOT_SCANNED,
    REMARK_STILL_RUNNING,
    REMARK_CHECKPOINT,
    REMARK_NOT_RECORDED,
    REMARK_FORK_UNWATCHED,
    REMARK_CHILD_VANISHED,
    REMARK_CHILD_UNWATCHABLE, /* The figure is 1 if it is an installed program beside the main one. */
    REMARK_MODULE_GONE,
    REMARK_MODULE_REBUILT,
    REMARK_HIDDEN_POOL, /* The detail is its name in catalog/frameworks.c. */

    /* Of another tool's log. */
    REMARK_LOG_BLIND_SPOT,
    REMARK_LOG_ENDED_BADLY, /* The figures are an enum log_ending, and whether it says that nothing leaked. */
    REMARK_LOG_NOT_CHECKED,
    REMARK_LOG_EMPTY,
    REMARK_LOG_NO_SUMMARY,
    REMARK_LOG_LOST_UNLISTED,
    REMARK_LOG_KEPT_UNLISTED,
    REMARK_LOG_BARE_STACK,
    REMARK_LOG_REPEATED_CHECKS,
    REMARK_LOG_OTHER_ERRORS,
    REMARK_LOG_TOO_MANY_STACKS,
    REMARK_LOG_TOO_MANY_PROCESSES,

    /* Of a report as a whole. */
    REMARK_CAPTURE_SKIPPED,
    REMARK_SUPPRESSED,
    REMARK_SUPPRESSION_SPARED,
    REMARK_BASELINE,

    /* Of where the memory is. */
    REMARK_IDLE_CONTEXT,   /* The detail is the thread that made it. A capture's figures are its site and the
                              number of places that made contexts; a report's are its bytes and its GPU. */
    REMARK_KEEPS_GPU_OPEN, /* The detail is the device file. */
    REMARK_LOCAL_MEMORY,   /* The detail is the kernel, if it is known. */
    REMARK_IDLE_HEAP,

    /* More of another tool's log. */
    REMARK_LOG_CUT_STACKS, /* The figures are the bytes and the enum tool. */
    REMARK_LOG_NEEDS_RESET,
    REMARK_LOG_XML_SILENT,
    REMARK_LOG_PRINT_LIMIT,
    REMARK_LOG_OTHER_LEAKS,
    REMARK_PROBE_INCOMPLETE, /* The detail is why it failed, if it said. */

    REMARK_NO_ANSWER,    /* To a snapshot. The detail is why. */
    REMARK_MEMORY_LIMIT, /* Only in a capture. The figures are the cgroup's limit, and the seconds until it is
                            reached or -1. */
    REMARK_NEAR_LIMIT,   /* The detail is the snapshot that was taken then, and the figure the limit. */

    /* Of a process that culeak was attached to. */
    REMARK_ATTACHED, /* The figures are the earlier bytes that it freed meanwhile, of the host and the GPU. */
    REMARK_LIVE_HOLDER, /* The detail is a variable, and the figures its bytes and whether they are on a GPU.
                         */
    REMARK_ATTACH_CUT_SHORT,
    REMARK_NO_LOOK,

    REMARK_CODE_COUNT
};

enum log_ending { LOG_ENDED_BY_SIGNAL, LOG_ENDED_BY_FATAL_ERROR, LOG_ENDED_WITH_ERROR };

struct remark {
    enum remark_code code;
    const char *detail;
    int64_t figures[4];
    const char *call; /* These two say where, for the few that need to. */
    const struct place *place;
    bool is_of_earlier_capture; /* In a diff. */
};
typedef ARRAY(struct remark) remark_array;
