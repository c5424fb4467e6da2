/* What another tool's log says, with nothing judged yet. Readers add to it, a record at a time. Equal records
 * are summed and the rest are capped, so its size does not depend on the log's. */
#pragma once

#include "model/findings.h"

enum { LOG_MAX_FRAMES = 64, LOG_MAX_PROCESSES = 256 };

enum record_type {
    RECORD_LOST = REACH_LOST,
    RECORD_INDIRECT = REACH_INDIRECT,
    RECORD_POSSIBLE = REACH_POSSIBLE,
    RECORD_REACHABLE = REACH_REACHABLE,
    RECORD_GPU,         /* Never freed; whether a pointer was left is not known. */
    RECORD_OPEN,        /* A stack that comes with no claim. */
    RECORD_FAILED_CALL, /* A CUDA call that returned an error. */
};

/* Any text may be NULL. */
struct log_frame {
    const char *function, *file, *module;
    int64_t line, offset;
};

struct record {
    enum record_type type;
    struct amount amount;
    int64_t indirect_bytes;
    const char *call;       /* That failed, or that the text names as making a GPU block. */
    const char *error_name; /* These two are for a failed call. */
    int error;
    bool is_on_device_heap; /* A kernel made it, so it has no host stack. */
    struct log_frame *frames;
    size_t frame_count;

    /* The last leak check that listed it, and that check's part of the figures above. */
    int64_t check, checked_indirect_bytes;
    struct amount checked;
    bool is_outdated; /* A later check showed that it was gone. */
};

struct log_process {
    enum tool tool;
    int pid; /* 0 if the log doesn't give it. */
    const char *command;
    ARRAY(struct record) records;
    struct map record_by_key;

    struct amount summary[REACH_COUNT]; /* The tool's own totals. */
    bool has_banner, has_summary, has_end, hit_fatal_error, returned_error;
    int signal;                        /* -1 if it was killed, and the log doesn't say how. */
    int64_t other_errors, other_leaks; /* The leaks are those that no record_type suits. */
    bool lists_leaks_at_exit;          /* It is compute-sanitizer, and not cuda-memcheck. */
    bool is_sanitizer_xml;
    int64_t xml_records;

    /* A program may ask for many leak checks, and each lists what the last did again. A log may also hold
     * several runs that had one pid, and those add up. */
    int64_t check, first_check; /* The current one, and the first of the current run. */
    bool run_has_banner;
    int64_t loss_number, loss_count; /* Valgrind's "loss record 3 of 7". */
    struct amount check_summary[REACH_COUNT];
    unsigned summed_reaches; /* Bits for the lines of the current check's summary. */
    int64_t repeated_checks;

    /* The record that is being read. */
    bool is_reading, is_past_main;
    struct amount
        pending_amount; /* On Windows, the size comes lines before it is known that a stack follows. */
    struct record draft;
    struct arena draft_arena;
};

struct log {
    struct arena arena;
    ARRAY(struct log_process *) processes;
    struct map process_by_key, process_by_tag;
    struct log_process *latest[TOOL_COUNT]; /* The last to have begun. */
    ARRAY(struct probe_run *) probe_runs;
    size_t kept_bytes;
    bool is_abridged, has_merged_processes;
    const char *other_tool; /* One that looks for something other than leaks. */
};

/* Reports a file that is unreadable, or is no such log. */
bool log_read(struct log *log, const char *path);
void log_deinit(struct log *log);

struct log_process *log_process(struct log *log, enum tool tool, int pid);

/* For lines with no pid. A tag counts only once a process has begun under it: it may be just a line number.
 */
struct log_process *log_begin_tagged(struct log *log, enum tool tool, int pid, int tag);
struct log_process *log_tagged(struct log *log, enum tool tool, int tag);

/* Each ends the record before. A frame is copied, and is ignored outside a record. */
void log_begin_record(struct log *log, struct log_process *process, struct record record);
void log_end_record(struct log *log, struct log_process *process);
void log_add_frame(struct log *log, struct log_process *process, struct log_frame frame);

/* What is listed from now on replaces what the same stacks had in the run's earlier checks. */
void log_begin_check(struct log *log, struct log_process *process);
void log_add_summary(struct log *log, struct log_process *process, enum reach reach, struct amount amount);
void log_end_run(struct log *log, struct log_process *process);

/* Saturates, since a log may hold any number. */
void log_add_amount(struct amount *sum, struct amount amount);
