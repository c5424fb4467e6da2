/* The command line. One table gives the parser and the help. */
#pragma once

#include "compare/suppressions.h"
#include "model/report.h"
#include "report/formats.h"

/* X(identifier, name, operands, summary) */
#define COMMAND_TABLE(X)                                                                                     \
    X(RUN, run, "[--] PROGRAM [ARGS...]", "run a program, then report on stderr (the default)")              \
    X(REPORT, report, "CAPTURE...", "report again; several captures or a folder are merged")                 \
    X(ATTACH, attach, "PID", "see what grows in a process that is already running")                          \
    X(SNAPSHOT, snapshot, "PID", "scan a program that runs under culeak; it carries on")                     \
    X(TOP, top, "PID", "a live table of its largest and fastest-growing sites")                              \
    X(DIFF, diff, "BEFORE AFTER", "what grew between two captures")                                          \
    X(EXPLAIN, explain, "LOG...", "triage a Valgrind, LeakSanitizer or compute-sanitizer log")               \
    X(PROBE, probe, "load LIBRARY | NAME", "repeat one of NVIDIA's calls, to see whether it leaks here")

enum command {
#define X(identifier, name, operands, summary) COMMAND_##identifier,
    COMMAND_TABLE(X)
#undef X
        COMMAND_COUNT
};

enum { FAIL_ON_GAP = 1 << VERDICT_COUNT, FAIL_ON_DOUBT = FAIL_ON_GAP << 1 };

/* Whose command line this was. */
enum dialect { DIALECT_NONE, DIALECT_VALGRIND, DIALECT_SANITIZER };

struct options {
    struct arena arena;
    enum command command;
    text_array operands; /* A NULL follows the last. */
    const char *output, *json_path, *html_path, *metrics_path, *log_path;
    const struct format *format;
    bool no_capture, lists_all, is_quiet, is_sampled;
    int error_exit_status;   /* -1 if none. */
    unsigned fail_on;        /* Bits by verdict, and the two above. */
    int cycles;              /* 0 for the probe's own default. */
    double duration_seconds; /* 0 for no limit. */
    struct analysis_options analysis;
    bool is_answered; /* By --help or --version. */

    text_array suppression_paths, baseline_paths;
    bool prints_rules, lists_unused_rules;
    const char *new_rules_path;
    rule_array rules; /* These two are read by output_check. */
    struct report baseline;

    struct {
        enum dialect dialect;
        bool has_error_kinds;
        unsigned error_reaches; /* Bits by reach. */
        text_array notes;
        bool has_log_descriptor;
        int log_descriptor;
    } foreign;
};

/* Reports a bad command line. */
bool options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

/* Each returns the exit status. */
#define X(identifier, name, operands, summary) int command_##name(struct options *options);
COMMAND_TABLE(X)
#undef X
