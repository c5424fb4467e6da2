/* Watches a process that was not started under culeak, until there is a capture. It is never scanned. */
#pragma once

#include "model/capture.h"
#include "record/attach/target.h"

struct attachment {
    struct target target;
    const char *agent; /* Or NULL if the process loads it itself: see culeak/_inside.py. */
    double seconds;    /* 0 for no limit. */
    bool keep_all_sites, is_quiet;

    struct capture capture; /* The result. Its frames are not yet named. */
};

/* Ends early at Ctrl-C, or with the process. Reports a failure. */
bool attachment_record(struct attachment *attachment);
