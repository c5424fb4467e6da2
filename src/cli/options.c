#include "cli/options.h"

#include <errno.h>
#include <stdlib.h>

#include "catalog/probes.h"
#include "cli/foreign.h"

static const struct {
    const char *name, *operands, *summary;
} commands[] = {
#define X(identifier, name, operands, summary) {#name, operands, summary},
    COMMAND_TABLE(X)
#undef X
};

static bool parse_number(const char *name, const char *text, long low, long high, int *number) {
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || *end || end == text || value < low || value > high)
        return fail("%s takes a number from %ld to %ld, not '%s'", name, low, high, text);
    *number = (int)value;
    return true;
}

static bool set_output(struct options *options, const char *value) { return (options->output = value); }
static bool set_json(struct options *options, const char *value) { return (options->json_path = value); }
static bool set_quiet(struct options *options, const char *value) { return options->is_quiet = true; }
static bool set_no_capture(struct options *options, const char *value) { return options->no_capture = true; }
static bool set_all(struct options *options, const char *value) { return options->lists_all = true; }
static bool set_sample(struct options *options, const char *value) { return options->is_sampled = true; }
static bool add_own(struct options *options, const char *value) {
    return (*ARRAY_ADD(&options->arena, options->analysis.own_patterns) = value);
}
static bool set_exit_status(struct options *options, const char *value) {
    return parse_number("--error-exitcode", value, 0, 255, &options->error_exit_status);
}
static bool set_cycles(struct options *options, const char *value) {
    return parse_number("--cycles", value, 1, 100000000, &options->cycles);
}

static bool set_duration(struct options *options, const char *value) {
    char *end;
    options->duration_seconds = strtod(value, &end);
    return (!*end && options->duration_seconds > 0 && options->duration_seconds < 1e9) ||
           fail("--duration takes a number of seconds above 0, not '%s'", value);
}

/* The program's environment carries these to every process that it starts. */
static bool set_all_script_frames(struct options *options, const char *value) {
    return setenv("CULEAK_ALL_SCRIPT_FRAMES", "1", true) == 0;
}
static bool set_no_pooling(struct options *options, const char *value) {
    return setenv("CULEAK_NO_POOLING", "1", true) == 0;
}

static bool set_format(struct options *options, const char *value) {
    if ((options->format = format_named(value))) return true;
    const char *names = report_formats->name;
    for (const struct format *format = report_formats + 1; format->name; format++)
        names = arena_format(&options->arena, "%s, %s", names, format->name);
    return fail("unknown format '%s'; the formats are %s", value, names);
}

static bool set_html(struct options *options, const char *value) { return (options->html_path = value); }

static bool set_metrics(struct options *options, const char *value) {
    return (options->metrics_path = value);
}

static bool add_suppressions(struct options *options, const char *value) {
    return (*ARRAY_ADD(&options->arena, options->suppression_paths) = value);
}
static bool add_baseline(struct options *options, const char *value) {
    return (*ARRAY_ADD(&options->arena, options->baseline_paths) = value);
}
static bool set_unused_rules(struct options *options, const char *value) {
    return options->lists_unused_rules = true;
}
static bool set_new_rules_path(struct options *options, const char *value) {
    return (options->new_rules_path = value);
}
static bool set_prints_rules(struct options *options, const char *value) {
    options->prints_rules = !text_is(value, "no");
    return !value || text_is_one_of(value, "all yes no") ||
           fail("--gen-suppressions takes all, yes or no, not '%s'; for a file, use --write-suppressions",
                value);
}

static bool set_fail_on(struct options *options, const char *value) {
    options->fail_on = 0;
    char *rest = arena_copy(&options->arena, value);
    for (const char *word; (word = strsep(&rest, ","));) {
        unsigned verdict = 0;
        while (verdict < VERDICT_COUNT && !text_is(word, verdict_names[verdict])) verdict++;
        unsigned bit = verdict < VERDICT_COUNT  ? 1u << verdict
                       : text_is(word, "gap")   ? FAIL_ON_GAP
                       : text_is(word, "doubt") ? FAIL_ON_DOUBT
                                                : 0;
        if (!bit)
            return fail("--fail-on does not know '%s'; it takes leak, misuse, growing, upstream, harmless, "
                        "held, gap and doubt",
                        word);
        options->fail_on |= bit;
    }
    return true;
}

static bool show_help(struct options *options, const char *value);

static bool show_version(struct options *options, const char *value) {
    puts("culeak " CULEAK_VERSION);
    return options->is_answered = true;
}

#define FOR(command) (1u << COMMAND_##command)
#define FOR_ALL (~0u)
#define FOR_REPORTS (~FOR(TOP))

static const struct option {
    const char *name, *short_name, *value;
    unsigned commands;
    bool (*apply)(struct options *, const char *);
    const char *help;
} option_table[] = {
    {"--output", "-o", "FILE", FOR_REPORTS, set_output,
     "the capture, for run, attach, probe and snapshot (%p %h %r %q{VAR} expand); else the report"},
    {"--no-capture", NULL, NULL, FOR(RUN) | FOR(ATTACH) | FOR(PROBE) | FOR(SNAPSHOT), set_no_capture,
     "keep no capture"},
    {"--json", NULL, "FILE", FOR_REPORTS, set_json, "also write the JSON report"},
    {"--html", NULL, "FILE", FOR_REPORTS, set_html, "also write the HTML report"},
    {"--metrics", NULL, "FILE", FOR_REPORTS, set_metrics,
     "also write Prometheus gauges; a run keeps them current"},
    {"--format", NULL, "F", FOR_REPORTS, set_format, "the report's format; see below"},
    {"--quiet", "-q", NULL, FOR_REPORTS, set_quiet, "print only the notes when there is nothing to fix"},
    {"--all", NULL, NULL, FOR_ALL, set_all, "list every finding, with whole stacks"},
    {"--own", NULL, "PATTERN", FOR_ALL, add_own, "treat matching installed libraries as your own code"},
    {"--error-exitcode", NULL, "N", FOR_REPORTS, set_exit_status,
     "exit with N if a finding's verdict is in --fail-on"},
    {"--fail-on", NULL, "LIST", FOR_REPORTS, set_fail_on,
     "verdicts, gap or doubt (default leak,misuse,growing,gap)"},
    {"--suppressions", NULL, "FILE", FOR_REPORTS, add_suppressions,
     "read Valgrind's, LeakSanitizer's or culeak's rules"},
    {"--gen-suppressions", NULL, NULL, FOR_REPORTS, set_prints_rules, "print a rule for each finding to fix"},
    {"--write-suppressions", NULL, "FILE", FOR_REPORTS, set_new_rules_path, "write those rules to a file"},
    {"--unused-suppressions", NULL, NULL, FOR_REPORTS, set_unused_rules,
     "list the rules that matched nothing"},
    {"--baseline", NULL, "CAPTURE", FOR_REPORTS, add_baseline,
     "report, and fail on, only what is new since then"},
    {"--sample", NULL, NULL, FOR(RUN), set_sample,
     "cheap enough to leave on: finds growth, but can't tell what is lost"},
    {"--all-script-frames", NULL, NULL, FOR(RUN), set_all_script_frames,
     "take Python and R frames for small host blocks too"},
    {"--no-pooling", NULL, NULL, FOR(RUN), set_no_pooling,
     "turn off the frameworks' memory pools that hide their contents"},
    {"--duration", NULL, "SECONDS", FOR(ATTACH), set_duration,
     "how long to stay attached (default: until Ctrl-C)"},
    {"--cycles", NULL, "N", FOR(PROBE), set_cycles, "how often a probe repeats"},
    {"--help", "-h", NULL, FOR_ALL, show_help, "show this help"},
    {"--version", NULL, NULL, FOR_ALL, show_version, "show the version"},
};

static bool show_help(struct options *options, const char *value) {
    puts(
        "culeak finds leaks of host memory, GPU memory and CUDA handles, and says whose they are.\n\nUsage:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  culeak %-39s %s\n",
               arena_format(&options->arena, "%s [OPTIONS] %s", commands[i].name, commands[i].operands),
               commands[i].summary);
    puts("\nOptions:");
    for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table);
         option++) {
        const char *names = option->short_name
                                ? arena_format(&options->arena, "%s, %s", option->short_name, option->name)
                                : option->name;
        if (option->help)
            printf("  %-26s %s\n",
                   arena_format(&options->arena, "%s %s", names, option->value ? option->value : ""),
                   option->help);
    }
    printf("\nFormats:");
    for (const struct format *format = report_formats; format->name; format++) printf(" %s", format->name);
    puts("\nProbes:" PROBE_NAMES "\n\n"
         "Valgrind's and compute-sanitizer's leak flags work too, such as --leak-check=full and --log-file;\n"
         "see man culeak.\n\nExamples:\n"
         "  culeak ./solver input.dat\n"
         "  culeak --error-exitcode 1 python train.py\n"
         "  culeak --baseline main.db --error-exitcode 1 --html leaks.html ./tests\n"
         "  culeak explain valgrind.log\n"
         "  culeak probe load libnvrtc.so.13\n\n"
         "The exit status is the program's own, or 128 + its signal; 125 if culeak itself failed.");
    return options->is_answered = true;
}

/* Takes "--name value", "--name=value" and "-ovalue". */
static bool parse_option(struct options *options, char ***next) {
    const char *word = *(*next)++;
    for (const struct option *option = option_table; option < option_table + COUNT_OF(option_table);
         option++) {
        size_t length = strlen(option->name);
        const char *value = NULL;
        if (text_starts_with(word, option->name) && (!word[length] || word[length] == '='))
            value = word[length] ? word + length + 1 : NULL;
        else if (option->short_name && text_starts_with(word, option->short_name) &&
                 (option->value || !word[2]))
            value = word[2] ? word + 2 + (word[2] == '=') : NULL;
        else
            continue;
        if (!(option->commands >> options->command & 1))
            return fail("%s is not an option of 'culeak %s'", option->name, commands[options->command].name);
        /* Valgrind gives this one a value, which is optional here. */
        bool may_have_value = option->apply == set_prints_rules;
        if (may_have_value && !value && text_is_one_of(**next, "all yes no")) value = *(*next)++;
        if (value && !option->value && !may_have_value) return fail("%s takes no value", option->name);
        if (option->value && !value && !(value = *(*next)++))
            return fail("%s needs a value: %s %s", word, word, option->value);
        return option->apply(options, value);
    }
    --*next;
    return foreign_parse_flag(options, next);
}

bool options_parse(struct options *options, int argc, char **argv) {
    *options = (struct options){.format = report_formats,
                                .error_exit_status = -1,
                                .fail_on = 1u << VERDICT_LEAK | 1u << VERDICT_MISUSE | 1u << VERDICT_GROWING |
                                           FAIL_ON_GAP};
    char **next = argv + (argc > 0);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (argc > 1 && text_is(argv[1], commands[i].name)) options->command = (enum command)i, next++;
    for (bool takes_options = true; *next && !options->is_answered;) {
        if (takes_options && text_is(*next, "--")) {
            takes_options = false;
            next++;
        } else if (takes_options && (*next)[0] == '-' && (*next)[1]) {
            if (!parse_option(options, &next)) return false;
        } else {
            *ARRAY_ADD(&options->arena, options->operands) = *next++;
            if (options->command == COMMAND_RUN) takes_options = false; /* The rest is the program's. */
        }
    }
    ARRAY_ADD(&options->arena, options->operands);
    if (--options->operands.count || options->is_answered) return true;
    return fail("usage: culeak %s [OPTIONS] %s; see culeak --help", commands[options->command].name,
                commands[options->command].operands);
}

void options_deinit(struct options *options) {
    arena_deinit(&options->baseline.arena);
    arena_deinit(&options->arena);
}
