#include <fcntl.h>
#include <stdlib.h>

#include "cli/foreign.h"
#include "compare/suppressions.h"

static bool set_tool(struct options *options, const char *value) {
    return text_is(value, "memcheck") ||
           fail("culeak checks for leaks only, and cannot stand in for %s; run that tool itself. "
                "--tool takes memcheck",
                value);
}

static bool parse_kinds(const char *value, unsigned *reaches) {
    return rules_parse_leak_kinds(value, reaches) ||
           fail("the leak kinds are definite, indirect, possible, reachable, all and none, not '%s'", value);
}

static bool set_shown_kinds(struct options *options, const char *value) {
    unsigned reaches;
    if (!parse_kinds(value, &reaches)) return false;
    options->lists_all |= reaches >> REACH_REACHABLE & 1;
    return true;
}

static bool set_error_kinds(struct options *options, const char *value) {
    options->foreign.has_error_kinds = true;
    return parse_kinds(value, &options->foreign.error_reaches);
}

static bool set_show_reachable(struct options *options, const char *value) {
    options->lists_all |= text_is(value, "yes");
    return true;
}

static bool set_log_file(struct options *options, const char *value) { return (options->log_path = value); }

static bool set_log_descriptor(struct options *options, const char *value) {
    int descriptor = strlen(value) < 9 ? (int)strtol(value, NULL, 10) : -1, mode = fcntl(descriptor, F_GETFL);
    if (mode < 0 || (mode & O_ACCMODE) == O_RDONLY)
        return fail("--log-fd=%s: that descriptor is not open for writing", value);
    options->log_path = NULL;
    options->foreign.has_log_descriptor = true;
    options->foreign.log_descriptor = descriptor;
    return true;
}

/* The program inherits the command's environment, and the agent is put before these. */
static bool add_preloaded(struct options *options, const char *value) {
    const char *old = getenv("LD_PRELOAD");
    char *list = arena_copy(&options->arena, value);
    for (char *comma = list; (comma = strchr(comma, ','));) *comma = ':';
    return !setenv("LD_PRELOAD", old && *old ? arena_format(&options->arena, "%s:%s", old, list) : list,
                   true);
}

static bool set_mode(struct options *options, const char *value) {
    return text_is(value, "launch-and-attach") ||
           fail("--mode %s works only with compute-sanitizer itself; leave it out to run the program", value);
}

static bool refuse_reading(struct options *options, const char *value) {
    return fail("--read takes compute-sanitizer's own records; use culeak report for a capture, or culeak "
                "explain for a log");
}

static bool set_save(struct options *options, const char *value) { return (options->output = value); }

#define YES_NO "yes no"
#define NUMBER "#"
#define ANY "*"
#define VALGRIND(name, ...)                                                                                  \
    { "--" name, DIALECT_VALGRIND, .values = __VA_ARGS__ }
#define SANITIZER(name, ...)                                                                                 \
    { "--" name, DIALECT_SANITIZER, .values = __VA_ARGS__ }
#define NO_XTREE "no xtree is written; use --format pprof"
#define SWITCH YES_NO, .is_switch = true
#define BOTH(name, ...)                                                                                      \
    { "--" name, DIALECT_NONE, .values = __VA_ARGS__ }

/* One with no `apply` asks for what culeak always does, or tunes a check that it does not make. */
static const struct flag {
    const char *name;
    enum dialect dialect;
    const char *values;
    bool (*apply)(struct options *, const char *);
    bool is_switch;                  /* Its value may be left out. */
    const char *noted_values, *note; /* For what is asked, and not done. */
} flags[] = {
    BOTH("tool", ANY, set_tool),
    BOTH("log-file", ANY, set_log_file),
    BOTH("leak-check", "full yes summary no", .noted_values = "no",
         .note = "leaks are checked despite --leak-check=no"),
    BOTH("demangle", "yes no full simple"),
    BOTH("xml", SWITCH, .noted_values = "yes",
         .note = "--xml writes nothing; use --json, or --format junit or sarif"),
    VALGRIND("show-leak-kinds", ANY, set_shown_kinds),
    VALGRIND("show-reachable", YES_NO, set_show_reachable),
    VALGRIND("errors-for-leak-kinds", ANY, set_error_kinds),
    VALGRIND("trace-children", YES_NO, .noted_values = "no",
             .note = "child processes are followed despite --trace-children=no"),
    VALGRIND("track-fds", "yes no all bad", .noted_values = "yes all bad",
             .note = "file descriptors are not checked"),
    VALGRIND("keep-debuginfo", YES_NO),
    VALGRIND("num-callers", NUMBER),
    VALGRIND("show-possibly-lost", YES_NO),
    VALGRIND("leak-resolution", "low med high"),
    VALGRIND("leak-check-heuristics", ANY),
    VALGRIND("child-silent-after-fork", YES_NO),
    VALGRIND("trace-children-skip", ANY),
    VALGRIND("track-origins", YES_NO),
    VALGRIND("undef-value-errors", YES_NO),
    VALGRIND("error-limit", YES_NO),
    VALGRIND("show-error-list", "yes no all"),
    VALGRIND("read-var-info", YES_NO),
    VALGRIND("read-inline-info", YES_NO),
    VALGRIND("run-libc-freeres", YES_NO),
    VALGRIND("run-cxx-freeres", YES_NO),
    VALGRIND("fair-sched", "yes no try"),
    VALGRIND("smc-check", ANY),
    VALGRIND("max-stackframe", NUMBER),
    VALGRIND("main-stacksize", NUMBER),
    VALGRIND("max-threads", NUMBER),
    VALGRIND("time-stamp", YES_NO),
    VALGRIND("vgdb", "yes no full"),
    VALGRIND("xml-file", ANY),
    VALGRIND("log-fd", NUMBER, set_log_descriptor),
    VALGRIND("log-socket", ANY, .noted_values = ANY, .note = "the report is not sent to --log-socket"),
    VALGRIND("xtree-memory", "none allocs full", .noted_values = "allocs full", .note = NO_XTREE),
    VALGRIND("xtree-leak", YES_NO, .noted_values = "yes", .note = NO_XTREE),
    VALGRIND("alignment", NUMBER, .noted_values = ANY,
             .note = "blocks keep malloc's alignment despite --alignment"),
    VALGRIND("modify-fds", "yes no high"),
    VALGRIND("resync-filter", "yes no verbose"),
    VALGRIND("expensive-definedness-checks", "yes no auto"),
    VALGRIND("keep-stacktraces", "alloc free alloc-and-free alloc-then-free none"),
    VALGRIND("enable-debuginfod", YES_NO),
    VALGRIND("exit-on-first-error", YES_NO),
    VALGRIND("show-below-main", YES_NO),
    VALGRIND("default-suppressions", YES_NO),
    VALGRIND("dsymutil", YES_NO),
    VALGRIND("realloc-zero-bytes-frees", YES_NO),
    VALGRIND("allow-mismatched-debuginfo", YES_NO),
    VALGRIND("vgdb-shadow-registers", YES_NO),
    VALGRIND("show-emwarns", YES_NO),
    VALGRIND("sigill-diagnostics", YES_NO),
    VALGRIND("partial-loads-ok", YES_NO),
    VALGRIND("workaround-gcc296-bugs", YES_NO),
    VALGRIND("show-mismatched-frees", YES_NO),
    VALGRIND("show-realloc-size-zero", YES_NO),
    VALGRIND("command-line-only", YES_NO),
    VALGRIND("vgdb-error", NUMBER),
    VALGRIND("vgdb-poll", NUMBER),
    VALGRIND("xml-fd", NUMBER),
    VALGRIND("input-fd", NUMBER),
    VALGRIND("redzone-size", NUMBER),
    VALGRIND("scheduling-quantum", NUMBER),
    VALGRIND("merge-recursive-frames", NUMBER),
    VALGRIND("num-transtab-sectors", NUMBER),
    VALGRIND("avg-transtab-entry-size", NUMBER),
    VALGRIND("valgrind-stacksize", NUMBER),
    VALGRIND("unw-stack-scan-thresh", NUMBER),
    VALGRIND("unw-stack-scan-frames", NUMBER),
    VALGRIND("max-guard-pages", NUMBER),
    VALGRIND("freelist-vol", NUMBER),
    VALGRIND("freelist-big-blocks", NUMBER),
    VALGRIND("trace-children-skip-by-arg", ANY),
    VALGRIND("vgdb-stop-at", ANY),
    VALGRIND("vgdb-prefix", ANY),
    VALGRIND("xml-socket", ANY),
    VALGRIND("xml-user-comment", ANY),
    VALGRIND("error-markers", ANY),
    VALGRIND("xtree-memory-file", ANY),
    VALGRIND("xtree-leak-file", ANY),
    VALGRIND("fullpath-after", ANY),
    VALGRIND("extra-debuginfo-path", ANY),
    VALGRIND("debuginfo-server", ANY),
    VALGRIND("sim-hints", ANY),
    VALGRIND("kernel-variant", ANY),
    VALGRIND("aspace-minaddr", ANY),
    VALGRIND("require-text-symbol", ANY),
    VALGRIND("soname-synonyms", ANY),
    VALGRIND("ignore-ranges", ANY),
    VALGRIND("ignore-range-below-sp", ANY),
    VALGRIND("malloc-fill", ANY),
    VALGRIND("free-fill", ANY),
    VALGRIND("verbose", SWITCH),
    {"-v", DIALECT_VALGRIND, SWITCH},
    {"-s", DIALECT_VALGRIND, SWITCH},
    SANITIZER("save", ANY, set_save),
    SANITIZER("check-device-heap", SWITCH, .noted_values = "yes",
              .note = "malloc inside kernels is not checked"),
    SANITIZER("target-processes", "all application-only", .noted_values = "application-only",
              .note = "child processes are followed despite --target-processes"),
    SANITIZER("target-processes-filter", ANY),
    SANITIZER("print-limit", NUMBER),
    SANITIZER("print-level", "info auto warn error fatal"),
    SANITIZER("check-exit-code", SWITCH),
    SANITIZER("flush-to-disk", SWITCH),
    SANITIZER("show-backtrace", "yes no host device"),
    SANITIZER("num-callers-host", NUMBER),
    SANITIZER("num-callers-device", NUMBER),
    SANITIZER("prefix", ANY),
    SANITIZER("report-api-errors", "all extended explicit no"),
    SANITIZER("require-cuda-init", SWITCH),
    SANITIZER("launch-timeout", NUMBER),
    SANITIZER("padding", NUMBER),
    SANITIZER("kernel-name", ANY),
    SANITIZER("kernel-name-exclude", ANY),
    SANITIZER("kernel-regex", ANY),
    SANITIZER("kernel-regex-exclude", ANY),
    SANITIZER("filter", ANY),
    SANITIZER("launch-count", NUMBER),
    SANITIZER("launch-skip", NUMBER),
    SANITIZER("force-blocking-launches", SWITCH),
    SANITIZER("check-api-memory-access", SWITCH),
    SANITIZER("destroy-on-device-error", "context kernel"),
    SANITIZER("track-stream-ordered-races", ANY),
    SANITIZER("strip-paths", SWITCH),
    SANITIZER("nvtx", SWITCH),
    SANITIZER("preload-library", ANY, add_preloaded),
    SANITIZER("mode", "launch-and-attach launch attach", set_mode),
    SANITIZER("read", ANY, refuse_reading),
    SANITIZER("check-optix-leaks", SWITCH, .noted_values = "yes", .note = "OptiX's handles are not checked"),
    SANITIZER("coredump-behavior", "full exit"),
    SANITIZER("language", "c fortran"),
    SANITIZER("racecheck-detect-level", "info warn error"),
    SANITIZER("racecheck-report", "all hazard analysis"),
    SANITIZER("initcheck-address-space", "global shared all"),
    SANITIZER("backtrace-short", SWITCH),
    SANITIZER("check-bulk-copy", SWITCH),
    SANITIZER("check-cache-control", SWITCH),
    SANITIZER("check-optix", SWITCH),
    SANITIZER("check-tensor-ops", SWITCH),
    SANITIZER("check-warpgroup-mma", SWITCH),
    SANITIZER("detect-missing-module-unload", SWITCH),
    SANITIZER("dump-kernel-launches", SWITCH),
    SANITIZER("generate-coredump", SWITCH),
    SANITIZER("ignore-getprocaddress-notfound", SWITCH),
    SANITIZER("initcheck-track-filtered-global-memory", SWITCH),
    SANITIZER("kill", SWITCH),
    SANITIZER("missing-barrier-init-is-fatal", SWITCH),
    SANITIZER("print-session-details", SWITCH),
    SANITIZER("racecheck-continue-on-deadlock", SWITCH),
    SANITIZER("racecheck-fence-proxy-async", SWITCH),
    SANITIZER("racecheck-memcpy-async", SWITCH),
    SANITIZER("racecheck-trace-sync", SWITCH),
    SANITIZER("report-device-side-allocation-failure", SWITCH),
    SANITIZER("save-session-details", SWITCH),
    SANITIZER("support-32bit", SWITCH),
    SANITIZER("track-unused-memory", SWITCH),
    SANITIZER("force-synchronization-limit", NUMBER),
    SANITIZER("max-connections", NUMBER),
    SANITIZER("num-cuda-barriers", NUMBER),
    SANITIZER("port", NUMBER),
    SANITIZER("racecheck-deadlock-timeout", NUMBER),
    SANITIZER("racecheck-filter-cluster-id", NUMBER),
    SANITIZER("racecheck-num-workers", NUMBER),
    SANITIZER("unused-memory-threshold", NUMBER),
    SANITIZER("unused-shared-memory-report-limit", NUMBER),
    SANITIZER("coredump-name", ANY),
    SANITIZER("injection-path", ANY),
    SANITIZER("injection-path32", ANY),
    SANITIZER("nvtx-include", ANY),
    SANITIZER("nvtx-exclude", ANY),
    {"-c", DIALECT_SANITIZER, .values = NUMBER},
};

static bool is_number(const char *text) { return text && *text && !text[strspn(text, "0123456789")]; }

static bool check_value(const struct flag *flag, const char *value) {
    if (text_is(flag->values, NUMBER))
        return is_number(value) || fail("%s takes a number, not '%s'", flag->name, value);
    return text_is_one_of(value, flag->values) ||
           fail("%s takes one of: %s; not '%s'", flag->name, flag->values, value);
}

/* `following` is the next word, or NULL. */
static const struct flag *find_flag(const char *word, const char *following) {
    /* Valgrind's -s takes no value, and compute-sanitizer's takes a number. */
    if (text_is(word, "-s") && is_number(following)) word = "--launch-skip";
    for (const struct flag *flag = flags; flag < flags + COUNT_OF(flags); flag++) {
        /* Valgrind lets a flag name its tool. */
        size_t skipped = text_starts_with(word, "--memcheck:") ? strlen("--memcheck:") : 0;
        const char *name = skipped ? flag->name + 2 : flag->name;
        size_t length = strcspn(word + skipped, "=");
        if (length && strlen(name) == length && strncmp(word + skipped, name, length) == 0) return flag;
    }
    return NULL;
}

/* Anyone may want the report in a file, so that flag alone does not show that a script expects another tool's
 * words. CTest does, and may give no other flag, but it always names the file in the same way. */
static bool shows_other_tool(const struct flag *flag, const char *value) {
    return flag->apply != set_log_file || text_starts_with(path_file_name(value), "MemoryChecker.");
}

static void add_note(struct options *options, const char *note) {
    ARRAY_EACH(known, options->foreign.notes)
        if (text_is(*known, note)) return;
    *ARRAY_ADD(&options->arena, options->foreign.notes) = note;
}

bool foreign_parse_flag(struct options *options, char ***next) {
    const char *word = *(*next)++;
    size_t length = strcspn(word, "=");
    const struct flag *flag = find_flag(word, **next);
    if (!flag) return fail("unknown option '%s'; see culeak --help", word);
    if (options->command != COMMAND_RUN) return fail("%s is an option of 'culeak run' only", flag->name);

    const char *value = word[length] ? word + length + 1 : NULL;
    bool is_separate = !value && **next && (!flag->is_switch || text_is_one_of(**next, YES_NO));
    if (is_separate) value = *(*next)++;
    if (!value && !flag->is_switch) return fail("%s needs a value", flag->name);
    if (!value) value = "yes";
    if (!shows_other_tool(flag, value)) return flag->apply(options, value);
    /* Valgrind takes no separate values, and CTest gives compute-sanitizer nothing else. */
    if (flag->dialect || !options->foreign.dialect)
        options->foreign.dialect = flag->dialect ? flag->dialect
                                   : is_separate ? DIALECT_SANITIZER
                                                 : DIALECT_VALGRIND;
    add_note(options,
             "culeak checks for leaks only: invalid accesses and uninitialised values are not checked");
    if (flag->note && text_is_one_of(value, flag->noted_values)) add_note(options, flag->note);
    return check_value(flag, value) && (!flag->apply || flag->apply(options, value));
}

void foreign_add_notes(const struct options *options, struct report *report) {
    ARRAY_EACH(note, options->foreign.notes)
        *ARRAY_ADD(&report->arena, report->notes) =
            (struct remark){.code = REMARK_AS_WRITTEN, .detail = *note};
}
