/* All that a report says, in any format: its processes, findings and entries. */
#pragma once

#include "base/keys.h"
#include "model/books.h"
#include "model/findings.h"
#include "model/remarks.h"

/* Figures that are unknown are -1. */
struct memory_figures {
    int64_t tracked_bytes, idle_bytes, measured_bytes, other_bytes;
    enum trend other_trend;
};

struct memory_point {
    double seconds;
    int64_t host_bytes, resident_bytes, file_bytes, nvml_bytes;
    int64_t gpu_parts[GPU_PART_COUNT];
};

struct memory_holder {
    enum kind kind;
    enum kind handle; /* That it was taken for; or its own kind again. */
    struct amount amount;
    struct stack stack;
    const struct variable *variable; /* Or NULL. */
    int64_t largest_bytes;           /* Of one site. */
};
typedef ARRAY(struct memory_holder) memory_holder_array;

struct tensor_peak {
    int64_t bytes; /* 0 if there were no tensors. */
    double seconds;
    memory_holder_array holders; /* As they were when it was within 3% of that. */
};

struct out_of_memory {
    const char *call; /* NULL if it never ran out. */
    int64_t requested_bytes;
    int device;
    double seconds;
    struct stack stack;
    bool is_of_pool; /* A framework gave up, whatever the driver did. */
    memory_holder_array holders;
    memory_holder_array pins; /* Their bytes are those idle in the segments that they lie in. */
    int64_t cache_bytes, spare_bytes;
    int64_t card_bytes, others_bytes, free_bytes; /* All 0 if the driver did not say. */
};

struct cycle_summary {
    const char *name;
    int64_t count;
    ARRAY(double) sampled_seconds;
};

struct process_summary {
    int pid, rank;
    enum tool tool;
    text_array command;
    remark_array gaps, limits, notes;
    const char *program, *host, *system;
    enum ending ending;
    int status; /* As in struct process. */
    double start_seconds, seconds;
    bool is_root, uses_cuda, is_aside;
    bool is_attached; /* Nothing is known of its earlier memory. */
    const char *driver_name;
    int driver_version;
    text_array gpu_names, nvidia_libraries;

    struct memory_figures host_memory, gpu_memory;
    enum nvml_state nvml_state;
    ARRAY(struct memory_point) timeline;
    ARRAY(struct cycle_summary) cycles;

    struct books books;
    int64_t memory_limit_bytes,
        seconds_until_limit; /* Of its cgroup. Only a run's first process has a limit; else 0. */
    struct out_of_memory out_of_memory;
    struct tensor_peak tensor_peak;
    ARRAY(struct variable) variables;
};

/* The sum of an entry's resources of one kind. */
struct entry_part {
    enum kind kind;
    int device;
    struct amount amount;
    struct rate rate;
    bool is_held; /* All of it was folded into the entry's findings. */
};

/* All that comes from one line of the user's. The first finding speaks for it. */
struct entry {
    uint32_t id;
    enum verdict verdict;
    enum outcome outcome;
    ARRAY(const struct finding *) findings;
    ARRAY(const struct finding *) failed_releases; /* That left its leaks. */
    ARRAY(struct entry_part) parts;                /* The one that matters most comes first. */
    int64_t bytes;
    struct growth growth;      /* With the rate of the first part that rises. */
    double seconds_until_full; /* Negative if it is not filling a GPU. */
    int filling_device;
};

static inline const struct finding *entry_lead(const struct entry *entry) { return entry->findings.items[0]; }

enum { TOTAL_RECLAIMED = REACH_COUNT, TOTAL_UNSCANNED, TOTAL_COUNT };

struct analysis_options {
    text_array own_patterns;
};

/* It owns all that it refers to, so a capture can be freed once it has been added. */
struct report {
    struct arena arena;
    struct analysis_options options;
    ARRAY(struct process_summary) processes;
    finding_array findings;
    ARRAY(struct entry) entries;
    struct amount totals[KIND_COUNT][TOTAL_COUNT];
    remark_array gaps; /* Those of no process, such as a capture that was skipped. */
    remark_array notes;
    int64_t suppressed_count; /* Findings that a rule or a baseline removed. */
    text_array unused_rules;
    bool is_diff;
    bool is_condensed; /* See compare/condense.h. */
    bool is_sampled;   /* Some process ran with --sample, in a diff on either side. */
    size_t rank_count; /* Of distinct ranks. */
    struct map finding_by_key, texts, stacks, stack_keys, origins;
};

const char *report_text_copy(struct report *report, const char *text);
const struct finding *report_find(const struct report *report, uint64_t key);

/* Sets the keys and the id from the rest. Its stacks must be the report's. */
void report_identify(struct report *report, struct finding *finding);

/* The process that the finding was first seen in, or NULL. */
const struct process_summary *report_process_of(const struct report *report, const struct finding *finding);

/* The process that a report is about: the first to use CUDA, or else the last program that the root ran. */
const struct process_summary *report_main_process(const struct report *report);

/* The process whose cgroup reaches its memory limit first, or else any that has one; or NULL. */
const struct process_summary *report_limited_process(const struct report *report);

static inline bool report_is_of_log(const struct report *report) {
    return report->processes.count && report->processes.items->tool != TOOL_CULEAK;
}

/* The share of a finding that still counts while a job runs. What a worker held when it ended is gone, but
 * what it leaked is still a fault. */
double report_running_share(const struct report *report, const struct finding *finding);

bool report_has_gap(const struct report *report);

/* Whether anything is in doubt, whatever else may be at fault. */
bool report_is_of_attachment(const struct report *report);
bool report_has_doubt(const struct report *report);

enum outcome report_outcome(const struct report *report);
