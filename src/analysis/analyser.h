/* What the steps of one process's analysis share. */
#pragma once

#include "analysis/headroom.h"
#include "analysis/origin.h"

struct site_view {
    const struct site *site;
    struct origin origin;
    struct growth growth;
    const struct point *points;
    size_t point_count;
    struct finding *findings[STATE_COUNT];
    bool only_nvidia_points;
    struct amount open;    /* In all of its findings. */
    int64_t late_releases; /* Those that failed because the driver had shut down. */
};

struct analyser {
    struct report *report;
    const struct process *process;
    const struct process_summary *summary;
    headroom_array cards;
    struct origins origins;
    struct arena *scratch;
    struct site_view *views; /* By link. */
    bool in_interpreter;
    struct map single_calls;           /* For call_may_be_single; empty until needed. */
    bool users_kind_rises[KIND_COUNT]; /* At some site that is not NVIDIA's. */
};

/* results.c: gives each site a finding for each state that it has something in. */
void results_add(struct analyser *analyser);
struct finding results_new_finding(const struct site_view *view, enum state state);

/* folding.c: one mistake gets one finding. */
void fold_into_handles(struct analyser *analyser, struct site_view *first, struct site_view *end);
void fold_bookkeeping(struct analyser *analyser, struct site_view *first, struct site_view *end);

/* Folds in some of `part`, or else what is indirectly lost. */
void fold_amount(struct analyser *analyser, struct finding *finding, const struct site *site,
                 struct amount amount, const struct finding *part);
