/* What analysis concludes, and every format renders. The terms are explained in docs/reports.md. */
#pragma once

#include "analysis/growth.h"

/* In order of importance. */
enum verdict {
    VERDICT_LEAK,
    VERDICT_MISUSE,
    VERDICT_GROWING,
    VERDICT_UPSTREAM,
    VERDICT_HARMLESS,
    VERDICT_HELD,
    VERDICT_COUNT
};
enum owner { OWNER_PROGRAM, OWNER_LIBRARY, OWNER_NVIDIA, OWNER_RUNTIME };
enum state { STATE_LOST, STATE_POSSIBLE, STATE_REACHABLE, STATE_RECLAIMED, STATE_RELEASED, STATE_UNSCANNED };
enum { STATE_COUNT = STATE_UNSCANNED + 1 };

extern const char *const verdict_names[],
    *const owner_names[], *const state_names[], *const trend_names[], *const ending_names[];
extern const char *const mistake_names[], *const interior_names[], *const root_names[];

/* A frame as it is shown: inlined functions have one each. Any text but the language may be NULL. */
struct place {
    const char *language, *function, *file, *source;
    int64_t line;
    const char *module, *module_path, *build_id;
    int64_t offset;
    enum maker maker;
    enum owner owner;        /* Whose code this is. */
    bool is_users;           /* The user wrote this line. */
    bool is_entry;           /* The outermost script frame of one call of the interpreter. */
    uint64_t key, loose_key; /* From place_key, with and without lines; or 0 if not worked out. */
};

struct stack {
    const struct place *places;
    size_t count;
};

struct amount {
    int64_t count, bytes;
};

static inline void amount_add(struct amount *sum, struct amount amount) {
    sum->count += amount.count;
    sum->bytes += amount.bytes;
}

/* Handles have no bytes. */
static inline int64_t amount_size(struct amount amount) { return amount.bytes ? amount.bytes : amount.count; }

struct included {
    enum kind kind;
    int device;
    struct amount amount;
    struct amount by_state[STATE_COUNT]; /* For the totals, in which the rest is indirectly lost. */
};

struct path_step {
    enum kind kind;
    const struct place *place; /* NULL where steps are left out. */
};

struct root_path {
    enum root root;
    const char *name, *module;
    ARRAY(struct path_step) steps;
};

struct curve_point {
    double seconds;
    struct amount amount;
};

/* One process's part in a finding. */
struct share {
    int pid, rank;
    uint64_t program_key; /* A hash of its program's path. */
    struct amount amount;
    int capture;
};

struct finding {
    uint32_t id;
    uint64_t key;       /* What `id` abbreviates. */
    uint64_t loose_key; /* Stays the same when lines move, or the state changes. */
    ARRAY(struct share) shares;
    enum verdict verdict;
    enum kind kind;
    enum state state;
    enum owner owner;
    const char *module, *call, *release;
    const char *trigger; /* The public call of NVIDIA's or the runtime's that it was made in. */
    int device;
    struct amount amount;
    ARRAY(struct included) includes;
    const char *known, *explanation;
    text_array evidence;
    struct stack stack;

    struct growth growth;      /* That of the process in which it grows fastest. */
    struct growth last_growth; /* That of the last share's process, to which more sites may yet add. */
    ARRAY(struct curve_point) curve;

    struct root_path held_by;
    enum interior interior;
    int64_t interior_offset;
    bool thread_exited;

    bool is_failed_release;
    enum mistake mistake;
    int error;
    uint64_t leak_key; /* Of the leak that the failure left, or 0. */
    struct stack allocation_stack, first_release_stack;

    bool in_job;  /* Each rank has a GPU of its own, so the device is no part of its identity. */
    bool is_pool; /* A framework's cache. `amount` is its idle part. */
    int64_t pool_in_use_bytes;

    int64_t summed_sites; /* Nonzero if it stands for several stacks of one module. */
    bool is_aside;        /* Only in shells and helpers around a program that used CUDA. */
};

/* Figures that are unknown are -1. */
struct memory_figures {
    int64_t tracked_bytes, idle_bytes, measured_bytes, other_bytes;
    struct trend_fit other_trend;
};

struct memory_point {
    double seconds;
    int64_t host_bytes, resident_bytes, gpu_bytes, nvml_bytes;
};

struct memory_holder {
    enum kind kind;
    struct amount amount;
    struct stack stack;
};

struct cycle_summary {
    const char *name;
    int64_t count;
    ARRAY(double) sampled_seconds;
};

struct process_summary {
    int pid, rank;
    int capture; /* How many were added before its own. */
    text_array command, gaps, notes;
    const char *ending_gap; /* Until report_finish makes it a gap or a note. */
    const char *program, *host, *system;
    enum ending ending;
    int status; /* As in struct process. */
    double start_seconds, seconds;
    bool is_root, uses_cuda, is_aside;
    const char *driver_name;
    int driver_version;
    text_array gpu_names, nvidia_libraries;

    struct memory_figures host_memory, gpu_memory;
    const char *nvml_problem;
    ARRAY(struct memory_point) timeline;
    ARRAY(struct cycle_summary) cycles;

    struct {
        const char *call; /* NULL if it never ran out. */
        int64_t requested_bytes;
        int device;
        double seconds;
        struct stack stack;
        ARRAY(struct memory_holder) holders;
    } out_of_memory;
};

enum { TOTAL_RECLAIMED = REACH_COUNT, TOTAL_UNSCANNED, TOTAL_COUNT };

struct analysis_options {
    text_array own_patterns;
};

/* It owns all that it refers to, so a capture can be freed once it has been added. */
struct report {
    struct arena arena;
    struct analysis_options options;
    ARRAY(struct process_summary) processes;
    ARRAY(struct finding) findings;
    struct amount totals[KIND_COUNT][TOTAL_COUNT];
    text_array gaps; /* Those of no process, such as a capture that was skipped. */
    text_array notes;
    int64_t suppressed_count; /* Findings that a rule or a baseline removed. */
    text_array unused_rules;
    bool is_diff;
    int capture_count;
    size_t rank_count; /* Of distinct ranks. Set by report_finish. */
    struct map finding_by_key, texts, stacks, stack_hashes, origins;
};

/* The capture's frames must be named. */
void report_add_capture(struct report *report, const struct capture *capture);

/* Merges a finding into the one with its key, if there is one. Its texts and stacks must be the report's. */
void report_add_finding(struct report *report, const struct finding *finding);

/* Sorts the findings, worst first, and sets helpers aside. Call it once, after the last addition. */
void report_finish(struct report *report);

/* Call it after removing or changing findings. */
void report_sort(struct report *report);

/* Sums, per module, the reachable host findings that are not the program's and have nothing to say. */
void report_sum_quiet(struct report *report);

/* Leaves in `after` what it has more, or less, of than `before`. Both are finished, and it refers to both. */
void report_subtract(struct report *after, struct report *before);

/* For a finding of a diff: whether there is more of it, or of what it holds. */
bool finding_has_grown(const struct finding *change);

const char *report_text_copy(struct report *report, const char *text);
bool report_has_gap(const struct report *report);
const struct finding *report_find(const struct report *report, uint64_t key);

/* Sets the keys and the id from the rest. Its stacks must be the report's. */
void finding_identify(struct report *report, struct finding *finding);
void finding_include(struct arena *arena, struct finding *finding, struct included included);

/* The user's innermost frame, or else the innermost; NULL for an empty stack. */
const struct place *stack_main_place(struct stack stack);

uint64_t place_key(const struct place *place, bool with_lines);

/* "solver.cu:140", or "libcuda.so.1+0x1f00". */
const char *place_location(struct arena *arena, const struct place *place);
