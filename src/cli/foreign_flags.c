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
static bool set_save(struct options *options, const char *value) { return (options->output = value); }

#define YES_NO "yes no"
#define NUMBER "#"
#define ANY "*"
#define VALGRIND(name, ...)                                                                                  \
    { "--" name, DIALECT_VALGRIND, .values = __VA_ARGS__ }
#define SANITIZER(name, ...)                                                                                 \
    { "--" name, DIALECT_SANITIZER, .values = __VA_ARGS__ }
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
    BOTH("xml", YES_NO, .is_switch = true, .noted_values = "yes",
         .note = "--xml writes nothing; use --json, or --format junit or sarif"),
    VALGRIND("show-leak-kinds", ANY, set_shown_kinds),
    VALGRIND("show-reachable", YES_NO, set_show_reachable),
    VALGRIND("errors-for-leak-kinds", ANY, set_error_kinds),
    VALGRIND("trace-children", YES_NO, .noted_values = "no",
             .note = "child processes are followed despite --trace-children=no"),
    VALGRIND("track-fds", "yes no all", .noted_values = "yes all",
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
    VALGRIND("verbose", YES_NO, .is_switch = true),
    {"-v", DIALECT_VALGRIND, YES_NO, .is_switch = true},
    {"-s", DIALECT_VALGRIND, YES_NO, .is_switch = true},
    SANITIZER("save", ANY, set_save),
    SANITIZER("check-device-heap", YES_NO, .is_switch = true, .noted_values = "yes",
              .note = "malloc inside kernels is not checked"),
    SANITIZER("target-processes", "all application-only", .noted_values = "application-only",
              .note = "child processes are followed despite --target-processes"),
    SANITIZER("target-processes-filter", ANY),
    SANITIZER("print-limit", NUMBER),
    SANITIZER("print-level", "info warn error fatal"),
    SANITIZER("check-exit-code", YES_NO, .is_switch = true),
    SANITIZER("flush-to-disk", YES_NO, .is_switch = true),
    SANITIZER("show-backtrace", "yes no host device"),
    SANITIZER("num-callers-host", NUMBER),
    SANITIZER("num-callers-device", NUMBER),
    SANITIZER("prefix", ANY),
    SANITIZER("report-api-errors", "all explicit no"),
    SANITIZER("require-cuda-init", YES_NO, .is_switch = true),
    SANITIZER("launch-timeout", NUMBER),
    SANITIZER("padding", NUMBER),
    SANITIZER("kernel-name", ANY),
    SANITIZER("kernel-name-exclude", ANY),
    SANITIZER("kernel-regex", ANY),
    SANITIZER("kernel-regex-exclude", ANY),
    SANITIZER("filter", ANY),
    SANITIZER("launch-count", NUMBER),
    SANITIZER("launch-skip", NUMBER),
    SANITIZER("force-blocking-launches", YES_NO, .is_switch = true),
    SANITIZER("check-api-memory-access", YES_NO, .is_switch = true),
    SANITIZER("destroy-on-device-error", "context kernel"),
    SANITIZER("track-stream-ordered-races", ANY),
    SANITIZER("strip-paths", YES_NO, .is_switch = true),
    SANITIZER("nvtx", YES_NO, .is_switch = true),
};

static bool check_value(const struct flag *flag, const char *value) {
    if (text_is(flag->values, NUMBER))
        return (*value && !value[strspn(value, "0123456789")]) ||
               fail("%s takes a number, not '%s'", flag->name, value);
    return text_is_one_of(value, flag->values) ||
           fail("%s takes one of: %s; not '%s'", flag->name, flag->values, value);
}

static void add_note(struct options *options, const char *note) {
    ARRAY_EACH(known, options->foreign.notes)
        if (text_is(*known, note)) return;
    *ARRAY_ADD(&options->arena, options->foreign.notes) = note;
}

bool foreign_parse_flag(struct options *options, char ***next) {
    const char *word = *(*next)++;
    size_t length = strcspn(word, "=");
    const struct flag *flag = flags, *end = flags + COUNT_OF(flags);
    while (flag < end && (strlen(flag->name) != length || strncmp(word, flag->name, length) != 0)) flag++;
    if (flag == end) return fail("unknown option '%s'; see culeak --help", word);
    if (options->command != COMMAND_RUN) return fail("%s is an option of 'culeak run' only", flag->name);

    const char *value = word[length] ? word + length + 1 : NULL;
    bool is_separate = !value && **next && (!flag->is_switch || text_is_one_of(**next, YES_NO));
    if (is_separate) value = *(*next)++;
    if (!value && !flag->is_switch) return fail("%s needs a value", flag->name);
    if (!value) value = "yes";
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
