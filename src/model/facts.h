/* What was seen of a finding, and the rules that can apply to it. The terms are those of docs/reports.md. */
#pragma once

#include <stdbool.h>

#include "model/kinds.h"
#include "model/terms.h"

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

/* Of a report, and what a finding makes it at the least. Only a finding that is not clear opens an entry. */
enum outcome { OUTCOME_CLEAR, OUTCOME_DOUBT, OUTCOME_FAULT };

enum owner { OWNER_PROGRAM, OWNER_LIBRARY, OWNER_NVIDIA, OWNER_RUNTIME };
enum state { STATE_LOST, STATE_POSSIBLE, STATE_REACHABLE, STATE_RECLAIMED, STATE_RELEASED, STATE_UNSCANNED };
enum { STATE_COUNT = STATE_UNSCANNED + 1 };
enum trend { TREND_UNKNOWN, TREND_ONCE, TREND_BOUNDED, TREND_RISING };

/* How the user's code led to an allocation. */
enum caller {
    CALLER_NONE,   /* None of it is on the stack. */
    CALLER_SCRIPT, /* A script called a framework, or its interpreter. */
    CALLER_NATIVE, /* Native code, or a script through ctypes, called someone else's function. */
    CALLER_SELF,   /* It allocated, or asked for something that is known to be its to release. */
};

/* Evidence that a call handed nothing out, so that what it lost is the library's own. */
enum excuse { EXCUSE_NONE, EXCUSE_SET_UP, EXCUSE_IMPORT, EXCUSE_ONCE, EXCUSE_EXIT, EXCUSE_RAN_AGAIN };

/* Why tensors lived longer than the program needed them. */
enum peak_cause { PEAK_NOT_AVOIDABLE, PEAK_OF_CYCLES, PEAK_OF_GRAPHS };

/* X(identifier, name in JSON) */
#define KNOWN_TABLE(X)                                                                                       \
    X(NONE, NULL)                                                                                            \
    X(EMERGENCY_POOL, "libstdc++-emergency-pool")                                                            \
    X(THREAD_TLS, "thread-tls")                                                                              \
    X(LOADER_STATE, "loader-state")                                                                          \
    X(STDIO_BUFFER, "stdio-buffer")                                                                          \
    X(LOCALE_DATA, "locale-data")                                                                            \
    X(NVIDIA_STATE, "nvidia-startup-state")                                                                  \
    X(FRAMEWORK_CACHE, "framework-cache")                                                                    \
    X(FRAMEWORK_RECORDS, "framework-records")                                                                \
    X(FILE_VIEW, "read-only-file")                                                                           \
    X(LATE_RELEASE, "release-after-shutdown")

enum known {
#define X(identifier, name) KNOWN_##identifier,
    KNOWN_TABLE(X)
#undef X
};

/* All that a verdict may depend on. Those on growth are of the finding's whole group: see
 * analysis/attribute/groups.h. */
struct facts {
    enum kind kind;
    enum state state;
    enum owner owner;
    enum caller caller;
    enum excuse excuse;
    enum known known;
    enum peak_cause peak_cause;
    bool is_hidden_pool; /* The segments of a pool, whose pieces were not seen. */
    bool is_ignored;     /* By culeak_ignore. */
    bool is_failed_release;
    bool is_remainder; /* A figure that rises though no site holds it. */
    bool in_interpreter;
    bool
        is_in_system_program; /* The user's line is only a place in a system's own program, with no source. */
    bool is_in_command;       /* The program is the one that culeak started. */
    bool is_drivers;          /* NVIDIA's driver or cudart made it, and not one of its other libraries. */
    bool is_sum;              /* Of many small sites, with no stack to go by. */
    bool is_new_code;         /* A sum whose sites have only a few blocks each. */
    bool is_probed;           /* By culeak-probe.exe, each of whose cycles releases all that it made. */
    bool has_cut_stack; /* A log has it as lost, with a stack that stops before it shows who made the call. */

    bool is_large;             /* Its size matters, whatever its trend. */
    bool has_stopped;          /* It happened once, or stayed level while later work ran. */
    bool are_open_streams;     /* The buffers of very many of stdio's streams. */
    bool is_unjudged_pile;     /* Very many blocks, in a run too short for a trend. */
    bool outlived_interpreter; /* Many of Python's objects, made by the user's extension. */
    bool has_stale_holder;     /* Only a global that had its address before it was made still has it. */
    bool is_untraced_handle;   /* The program's, open at its exit, and only a small integer that is no longer
                                  where it was put. */
    bool is_pool_of_threads;   /* They were started within a few seconds, and all joined. */
    bool rises;
    bool may_rise;           /* It rose, but too noisily or for too few cycles to be sure. */
    bool rise_matters;       /* By its gain or its pace. */
    bool rise_is_unmarked;   /* Only processor time measured it. */
    bool rise_is_brief;      /* Only processor time measured it, and for a few seconds. */
    bool rise_is_slight;     /* Only launches measured it, and it is no more than tuning kernels takes. */
    bool rise_is_in_stages;  /* A few steps, each at other sites. */
    bool rise_is_peak;       /* Only processor time measured it, and the program itself freed the pile. */
    bool rise_is_large;      /* It is more than a table that one short loop fills. */
    bool may_be_turnover;    /* About as much was freed of what the process had before culeak attached. */
    bool follows_users_pile; /* NVIDIA's records of resources that are piling up. */
};

/* A pool that starts its threads one by one makes their storage rise until it joins them. But that Python
 * unmaps a script's files as it ends says nothing. */
static inline bool pattern_has_run_its_course(const struct facts *facts) {
    return facts->known && facts->known != KNOWN_FILE_VIEW && facts->state == STATE_RELEASED;
}

/* X(identifier, id in JSON). analysis/verdict/rules.c has their order and their conditions. */
#define RULE_TABLE(X)                                                                                        \
    X(IGNORED, "ignored")                                                                                    \
    X(RISING_REMAINDER, "rising-remainder")                                                                  \
    X(LATE_RELEASE, "late-release")                                                                          \
    X(THEIR_FAILED_RELEASE, "their-failed-release")                                                          \
    X(FAILED_RELEASE, "failed-release")                                                                      \
    X(FRAMEWORK_CACHE, "framework-cache")                                                                    \
    X(POOL_PER_LOAD, "pool-per-load")                                                                        \
    X(OPEN_STREAMS, "open-streams")                                                                          \
    X(KNOWN_PATTERN, "known-pattern")                                                                        \
    X(CUT_STACK, "cut-stack")                                                                                \
    X(PROBED_GROWTH, "probed-growth")                                                                        \
    X(PROBED_RISE, "probed-rise")                                                                            \
    X(COMMANDS_SMALL_LOSS, "commands-small-loss")                                                            \
    X(TOOLS_SMALL_LOSS, "tools-small-loss")                                                                  \
    X(OWN_LOSS, "own-loss")                                                                                  \
    X(RECLAIMED, "reclaimed")                                                                                \
    X(FOLLOWS_YOURS, "follows-yours")                                                                        \
    X(THEIR_REPEATED_LOSS, "their-repeated-loss")                                                            \
    X(NVIDIA_LARGE_LOSS, "nvidia-large-loss")                                                                \
    X(NVIDIA_LOSS, "nvidia-loss")                                                                            \
    X(LARGE_FIRST_LOSS, "large-first-loss")                                                                  \
    X(EXCUSED_LOSS, "excused-loss")                                                                          \
    X(LOSS_BENEATH_CALL, "loss-beneath-call")                                                                \
    X(REPEATED_LOSS, "repeated-loss")                                                                        \
    X(ONLY_LOOKS_LOST, "only-looks-lost")                                                                    \
    X(SMALL_LOSS, "small-loss")                                                                              \
    X(ONE_TIME_LOSS, "one-time-loss")                                                                        \
    X(LARGE_LOSS, "large-loss")                                                                              \
    X(AVOIDABLE_PEAK, "avoidable-peak")                                                                      \
    X(HIDDEN_POOL, "hidden-pool")                                                                            \
    X(START_UP, "start-up")                                                                                  \
    X(LONG_PEAK, "long-peak")                                                                                \
    X(PEAK, "peak")                                                                                          \
    X(THEIR_GROWTH, "their-growth")                                                                          \
    X(THEIR_SMALL_GROWTH, "their-small-growth")                                                              \
    X(SMALL_GROWTH, "small-growth")                                                                          \
    X(TURNOVER, "turnover")                                                                                  \
    X(BRIEF_RISE, "brief-rise")                                                                              \
    X(GROWTH, "growth")                                                                                      \
    X(UNSURE_RISE, "unsure-rise")                                                                            \
    X(STALE_HOLDER, "stale-holder")                                                                          \
    X(UNTRACED_HANDLE, "untraced-handle")                                                                    \
    X(OUTLIVED_INTERPRETER, "outlived-interpreter")                                                          \
    X(UNJUDGED_PILE, "unjudged-pile")                                                                        \
    X(NVIDIA_STATE, "nvidia-state")                                                                          \
    X(IN_USE, "in-use")                                                                                      \
    X(SHRANK, "shrank")

enum rule_id {
#define X(identifier, name) RULE_##identifier,
    RULE_TABLE(X)
#undef X
        RULE_ID_COUNT
};

struct judgement {
    enum rule_id rule;
    enum verdict verdict;
    enum outcome outcome;
    enum known known; /* The pattern, if the rule went by it. */
};

extern const char *const verdict_names[],
    *const outcome_names[], *const owner_names[], *const state_names[],
                                                      *const trend_names[],
                                                          *const known_names[],
                                                              *const rule_names[],
                                                                  *const ending_names[],
                                                                      *const mistake_names[],
                                                                          *const interior_names[],
                                                                              *const root_names[];
