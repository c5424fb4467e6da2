/* A finding: the resources that share an allocation stack, a kind and a state, with what was concluded of
 * them. It holds no sentence. */
#pragma once

#include "model/stacks.h"
#include "model/variables.h"

struct amount {
    int64_t count, bytes;
};

static inline void amount_add(struct amount *sum, struct amount amount) {
    sum->count += amount.count;
    sum->bytes += amount.bytes;
}

/* Handles have no bytes. */
static inline int64_t amount_size(struct amount amount) { return amount.bytes ? amount.bytes : amount.count; }

struct rate {
    double count_per_cycle, bytes_per_cycle, bytes_per_second;
};

static inline void rate_add(struct rate *sum, struct rate rate, double share) {
    sum->count_per_cycle += rate.count_per_cycle * share;
    sum->bytes_per_cycle += rate.bytes_per_cycle * share;
    sum->bytes_per_second += rate.bytes_per_second * share;
}

/* The trend is that of the finding's group, and the rate is the finding's own part of it. */
struct growth {
    enum trend trend;
    bool is_doubtful;  /* It is unknown because it rose by little more than its noise. */
    const char *cycle; /* These are for a rise. */
    enum series_source source;
    struct rate rate;
    double seconds;     /* That it was seen to last. */
    int64_t free_bytes; /* On the GPU that it fills, if `fills_gpu`. */
    bool fills_gpu;
    int other_sites; /* That have reallocated the same buffer. */
};

/* Negative if unknown. */
double growth_seconds_until_full(const struct growth *growth);

bool growth_is_faster(const struct growth *growth, const struct growth *other);

/* For sites of one process. Rates add up if they share a cycle; otherwise the surer growth is kept. */
void growth_add(struct growth *sum, const struct growth *growth);

/* What was folded into a finding. */
struct included {
    enum kind kind;
    int device;
    struct amount amount;
    struct amount by_state[STATE_COUNT]; /* For the totals, in which the rest is indirectly lost. */
    struct rate rate;
};

struct path_step {
    enum kind kind;
    const struct place *place; /* NULL where steps are left out. */
};

struct root_path {
    enum root root;
    const char *name, *module;
    const char *file; /* With the line, for ROOT_WAITING. */
    int64_t line;
    ARRAY(struct path_step) steps;
};

struct curve_point {
    double seconds;
    struct amount amount;
};

/* One process's part in a finding. */
struct share {
    int pid, rank;
    size_t process; /* Its index in the report. */
    struct amount amount;
};

struct failed_release {
    enum mistake mistake;
    int error;
    int64_t offset;         /* Of an interior pointer. */
    const char *meant_call; /* That made what it was meant for, if that is known. */
    uint64_t leak_key;      /* Of the leak that the failure left, or 0. */
    struct stack allocation_stack, first_release_stack;
};

/* A call that did not fail, but may be why something leaked. */
struct hint {
    enum mistake mistake; /* MISTAKE_UNKNOWN if there is none. */
    const char *call;
    const struct place *place;
    int64_t count;
};

struct finding {
    uint32_t id;
    uint64_t key;       /* What `id` abbreviates. */
    uint64_t loose_key; /* Stays the same when lines move, or the state changes. */
    uint64_t entry_key; /* The same for all that comes from one line of the user's. */
    uint32_t entry_id;  /* Of the entry that it is part of, or 0. */
    ARRAY(struct share) shares;

    struct facts facts;
    struct judgement judgement;

    const char *module, *call, *release;
    const char *trigger; /* The public call of someone else's that it was made in. */
    int device;
    struct amount amount;
    ARRAY(struct included) includes;
    struct stack stack;

    struct growth growth;      /* That of the process in which it grows fastest. */
    struct growth last_growth; /* That of the last share's process, to which more sites may yet add. */
    ARRAY(struct curve_point) curve;

    struct root_path held_by;
    const struct variable *variable; /* That holds most of it, or NULL. */
    enum interior interior;
    int64_t interior_offset;
    int64_t evidence_offset; /* Where a module records its emergency pool. */
    /* Of what it holds from the user's other lines: the sum, and the line of the largest site. */
    struct {
        int64_t bytes, largest_bytes;
        const struct place *line;
    } from_elsewhere;
    const char *commonest_file; /* That open descriptors refer to, if known. */
    bool is_graph_pool;         /* The private pools of CUDA graphs. */
    bool thread_exited;
    bool only_nvidia_points;
    bool was_held_at_shutdown;
    bool is_untraced; /* Nobody looked for a pointer to it. */
    bool is_of_sampled_run;
    bool is_estimate;     /* Its host blocks are mostly known by samples. */
    bool is_cycle;        /* What it holds points back to it. */
    bool is_shared_cycle; /* By shared_ptr. */

    struct hint hint;
    struct failed_release failure; /* If facts.is_failed_release. */

    bool in_job;               /* Each rank has a GPU of its own, so the device is no part of its identity. */
    int64_t pool_in_use_bytes; /* Of a framework's cache, whose `amount` is its idle part; but all of a pinned
                                  one. */
    int64_t summed_sites;      /* Nonzero if it stands for several stacks. */
    bool is_aside;             /* It is found only in helpers. */
};
typedef ARRAY(struct finding) finding_array;

static inline bool finding_is_pool(const struct finding *finding) {
    return finding->facts.known == KNOWN_FRAMEWORK_CACHE;
}

static inline int64_t finding_idle_bytes(const struct finding *pool) {
    return pool->amount.bytes - (pool->facts.kind == KIND_PINNED ? pool->pool_in_use_bytes : 0);
}

void finding_include(struct arena *arena, struct finding *finding, struct included included);

/* With all that it holds. */
int64_t finding_bytes(const struct finding *finding);

/* For a finding of a diff: whether there is more of it, or of what it holds. */
bool finding_has_grown(const struct finding *change);
