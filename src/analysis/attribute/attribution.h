/* What the steps of one process's attribution share. attribution.c has their order. */
#pragma once

#include "analysis/attribute/groups.h"
#include "analysis/attribute/origin.h"
#include "analysis/attribute/roles.h"
#include "analysis/measure/headroom.h"
#include "analysis/measure/relatives.h"
#include "analysis/measure/requests.h"

enum pool_role { POOL_NONE, POOL_SEGMENT, POOL_PINNED_SEGMENT, POOL_HIDDEN_SEGMENT };

struct site_view {
    const struct site *site;
    const struct site_history *history;
    struct origin origin;
    enum known known; /* If its blocks are still in use. */
    bool is_estimate; /* With --sample, most of its host blocks were too small to be each recorded. */
    bool is_left_out; /* Its bytes are another site's too, or can't be trusted. It gets no finding. */

    enum pool_role pool_role;
    bool stands_apart; /* From the pool that it is part of: see pools.c. */

    struct variable *variable, *variable_at_failure; /* Or NULL. */
    int64_t seen_bytes;                              /* When the variables were last looked at. */
    const struct tally *tallies[TALLY_MEANING_COUNT];
    enum peak_cause peak_cause;

    struct amount scanned, lost;    /* By the scan's results. */
    const struct site_view *leader; /* The lost thing that holds most of it, or NULL. */
    int64_t late_releases;          /* Those that failed because the driver had shut down. */

    struct group *group;      /* That has its history: the one for most of its blocks. */
    struct group *lost_group; /* NULL if it has lost nothing. */
    enum measure measure;
    size_t index_in_pile;
    bool follows_users_pile;
    bool is_open_plan; /* It stands for plans that no hook saw: see losses.c. */

    struct finding *findings[STATE_COUNT];
    struct amount open; /* In all of its findings. */
};

typedef ARRAY(const struct site_view *) view_array;

enum { TURNOVER_NONE, TURNOVER_HOST, TURNOVER_GPU, TURNOVER_OBJECTS, TURNOVER_COUNT };

struct attribution {
    struct report *report;
    const struct process *process;
    enum role_in_run role;
    bool in_interpreter, is_attached, is_sampled;
    double newer_bytes[TURNOVER_COUNT]; /* Made since the attach. */
    double older_bytes[TURNOVER_COUNT]; /* Freed of what the process had before. */
    struct relatives relatives;
    struct arena *scratch;
    struct origins origins;
    stretch_array stretches;
    headroom_array cards;
    struct request_check requests;
    struct site_view *views; /* By link. */
    ARRAY(struct result) results;
    ARRAY(struct finding *) findings;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `view` is a name. */
#define EACH_VIEW(view, attribution)                                                                         \
    for (struct site_view *view = (attribution)->views + 1;                                                  \
         (view) <= (attribution)->views + (attribution)->process->sites.count; (view)++)
/* NOLINTEND(bugprone-macro-parentheses) */

void attribution_init(struct attribution *attribution, struct report *report, const struct process *process,
                      enum role_in_run role, struct relatives relatives, struct arena *scratch);

/* Fills in `findings`, with all but their judgements. */
void attribution_settle(struct attribution *attribution);

/* losses.c: corrects the scan's results by what only analysis knows, and counts the totals. */
void losses_settle(struct attribution *attribution);

/* groups.c: puts each site in a group, and measures the groups. */
void groups_settle(struct attribution *attribution);
bool is_sum_of_new_code(const struct site_view *view);

/* results.c: gives each site a finding for each state that it has something in. */
void results_add(struct attribution *attribution);
struct finding *results_new_finding(struct attribution *attribution, const struct site_view *view,
                                    enum state state);

/* folding.c: one mistake gets one finding. */
void fold_into_handles(struct attribution *attribution);

/* The resource of the program's or a library's that NVIDIA made this site's for, or NULL. */
struct site_view *handle_behind(const struct attribution *attribution, const struct site_view *view);

/* How much of `bytes` that the driver took for a site's handles is in use while `open_count` of them are
 * open. */
int64_t requested_in_use(const struct site_view *view, const struct site_view *handle, int64_t bytes,
                         int64_t open_count);

/* books.c, memory_notes.c, out_of_memory.c: where the memory is. The notes need the books. */
void books_draw_up(struct attribution *attribution, struct process_summary *summary);
void memory_notes_add(struct attribution *attribution, struct process_summary *summary);
void out_of_memory_add(struct attribution *attribution, struct out_of_memory *failure);

/* out_of_memory.c: holders with one variable, or else of one kind from one line, are one row. */
void holders_add(struct attribution *attribution, memory_holder_array *holders, struct map *rows,
                 const struct site_view *view, const struct variable *variable, struct amount amount);
void holders_sort(memory_holder_array holders);

/* variables.c */
void variables_settle(struct attribution *attribution);
void variables_list(struct attribution *attribution, struct process_summary *summary);
uint64_t variable_key(const struct variable *variable);

/* peaks.c: the second gives each site of an avoidable peak a finding for it. */
void peaks_describe(struct attribution *attribution, struct tensor_peak *peak);
void peaks_find_avoidable(struct attribution *attribution);

/* remainders.c: adds its findings, and sets the summary's trends. It needs the books. */
void remainders_add(struct attribution *attribution, struct process_summary *summary);

/* pools.c: replaces the findings of each pool's segments by one of what lies idle in it. */
void pools_settle(struct attribution *attribution);
enum pool_role pool_role_of(const struct site *site, const struct origin *origin);

/* turnover.c: sets `is_attached`, `newer_bytes` and `older_bytes`. */
void turnover_measure(struct attribution *attribution);
bool turnover_may_explain(const struct attribution *attribution, const struct site_view *view);

/* known.c */
enum known known_pattern_of(const struct process *process, const struct site *site,
                            const struct origin *origin);

/* facts.c: completes a finding of the site, and adds it to `findings`. */
void facts_settle(struct attribution *attribution, const struct site_view *view, struct finding *finding);

/* Identifies a complete finding, and adds it. */
void attribution_add(struct attribution *attribution, struct finding *finding);

/* failed_releases.c */
void failed_releases_add(struct attribution *attribution);

/* entries.c */
uint64_t entry_key_of(const struct site_view *view);

/* After the verdicts. All that one variable holds is one entry. Small blocks have no script frames, so what
 * grows without a line joins the largest entry that grows with one: each tensor or executable that a script
 * keeps, keeps many small blocks too. */
void entries_adopt(struct attribution *attribution);
