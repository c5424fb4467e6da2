#include "cli/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/replacement.h"
#include "capture/capture.h"
#include "cli/foreign.h"
#include "compare/baseline.h"
#include "compare/condense.h"
#include "compare/cut_stacks.h"
#include "compare/merge.h"
#include "record/supervisor.h"
#include "report/metrics.h"
#include "report/page.h"
#include "report/remarks.h"
#include "symbols/symbols.h"

/* Rules and baselines are matched site by site. */
bool output_may_condense(const struct options *options) {
    return !options->lists_all && !options->suppression_paths.count && !options->baseline_paths.count;
}

void output_add(struct report *report, struct capture *capture, bool condenses) {
    if (condenses) report->is_condensed |= condense_for_report(capture, &report->options);
    symbols_name_frames(capture); /* A checkpoint has no names yet. */
    report_add_capture(report, capture);
}

bool output_begin_again(struct report *report) {
    if (!condense_hides_stacks(report)) return false;
    struct analysis_options options = report->options;
    arena_deinit(&report->arena);
    *report = (struct report){.options = options};
    return true;
}

bool output_load(struct report *report, const char *path, bool condenses) {
    struct capture capture = {0};
    bool read = capture_read(&capture, path);
    if (read) output_add(report, &capture, condenses);
    arena_deinit(&capture.arena);
    return read;
}

/* Either may not exist yet. */
static bool is_same_place(const char *path, const char *other) {
    SCRATCH_ARENA(arena);
    struct stat a, b;
    const char *name = path_file_name(path), *other_name = path_file_name(other);
    bool exists = stat(path, &a) == 0;
    if (exists && (!S_ISREG(a.st_mode) || text_is_one_of(path, "/dev/std* /dev/fd/* /proc/*"))) return false;
    bool are_known = exists
                         ? stat(other, &b) == 0
                         : text_is(name, other_name) &&
                               stat(arena_format(&arena, "%.*s.", (int)(name - path), path), &a) == 0 &&
                               stat(arena_format(&arena, "%.*s.", (int)(other_name - other), other), &b) == 0;
    return are_known && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool writes_capture(const struct options *options) {
    return options->command == COMMAND_RUN || options->command == COMMAND_PROBE ||
           options->command == COMMAND_SNAPSHOT || options->command == COMMAND_ATTACH;
}

/* All the files that the options ask for, with that of -o last. */
static bool list_outputs(struct options *options, text_array *paths) {
    const char *patterns[] = {
        options->json_path,    options->html_path,
        options->log_path,     options->new_rules_path,
        options->metrics_path, writes_capture(options) && !options->no_capture ? options->output : NULL};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (patterns[i] && !(*ARRAY_ADD(&options->arena, *paths) =
                                 capture_path_expand(&options->arena, patterns[i], getpid())))
            return false;
    if (options->output && !writes_capture(options)) *ARRAY_ADD(&options->arena, *paths) = options->output;
    return true;
}

bool output_spares(struct options *options, const char *input) {
    text_array paths = {0};
    if (!list_outputs(options, &paths)) return false;
    ARRAY_EACH(path, paths)
        if (is_same_place(*path, input)) return fail("writing %s would overwrite %s", *path, input);
    return true;
}

static bool check_paths(struct options *options) {
    text_array paths = {0};
    if (!list_outputs(options, &paths)) return false;
    ARRAY_EACH(path, paths) {
        if (!file_check_writable(*path)) return false;
        for (const char **earlier = paths.items; earlier < path; earlier++)
            if (is_same_place(*earlier, *path))
                return fail("two outputs would overwrite each other in %s", *path);
    }
    ARRAY_EACH(path, options->suppression_paths)
        if (!output_spares(options, *path)) return false;
    return true;
}

/* A snapshot near the memory limit would count its run twice. */
static int is_capture_name(const struct dirent *entry) {
    return entry->d_name[0] != '.' && !strstr(entry->d_name, CAPTURE_NEAR_LIMIT_SUFFIX) &&
           text_is(strrchr(entry->d_name, '.'), ".db");
}

bool output_list_captures(struct options *options, const char *operand, text_array *paths) {
    struct arena *arena = &options->arena;
    struct dirent **entries;
    size_t first = paths->count;
    int count = scandir(operand, &entries, is_capture_name, versionsort);
    if (count < 0) *ARRAY_ADD(arena, *paths) = operand;
    for (int i = 0; i < count; i++) {
        *ARRAY_ADD(arena, *paths) = arena_format(arena, "%s/%s", operand, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0) free((void *)entries);
    for (size_t i = first; i < paths->count; i++)
        if (!output_spares(options, paths->items[i])) return false;
    return count != 0 || fail("%s holds no capture: no file there ends in .db", operand);
}

/* A new capture may replace its baseline, which is read first; a report may not. */
static bool load_baseline(struct options *options, const char *operand) {
    text_array paths = {0};
    const char *output = options->output;
    if (writes_capture(options)) options->output = NULL;
    bool read = output_list_captures(options, operand, &paths);
    options->output = output;
    ARRAY_EACH(path, paths) read = read && output_load(&options->baseline, *path, false);
    return read;
}

bool output_check(struct options *options) {
    if (!check_paths(options)) return false;
    ARRAY_EACH(path, options->suppression_paths)
        if (!rules_read(&options->arena, &options->rules, *path)) return false;
    options->baseline.options = options->analysis;
    ARRAY_EACH(path, options->baseline_paths)
        if (!load_baseline(options, *path)) return false;
    report_finish(&options->baseline);
    return true;
}

bool output_finding_fails(const struct options *options, const struct finding *finding) {
    unsigned reaches = options->foreign.error_reaches;
    if (finding->is_aside) return false;
    if (options->foreign.has_error_kinds && finding->judgement.verdict == VERDICT_LEAK &&
        !(reaches >> REACH_LOST & 1))
        return false;
    /* Valgrind's other kinds fail the run only when they are the program's own. */
    if (finding->facts.owner == OWNER_PROGRAM && !finding->facts.is_failed_release &&
        ((finding->facts.state == STATE_POSSIBLE && reaches >> REACH_POSSIBLE & 1) ||
         (finding->facts.state == STATE_REACHABLE && reaches >> REACH_REACHABLE & 1)))
        return true;
    return options->fail_on >> finding->judgement.verdict & 1;
}

static bool fails_run(const struct options *options, const struct report *report) {
    ARRAY_EACH(finding, report->findings)
        if (output_finding_fails(options, finding)) return true;
    return (options->fail_on & FAIL_ON_GAP && report_has_gap(report)) ||
           (options->fail_on & FAIL_ON_DOUBT && report_has_doubt(report));
}

struct job {
    struct options *options;
    const struct report *report;
    struct style style;
    int pid;
};
typedef void job_writer(FILE *file, const struct job *job);

static bool needs_fixing(const struct options *options, const struct finding *finding) {
    return (finding->judgement.verdict <= VERDICT_GROWING && !finding->is_aside) ||
           output_finding_fails(options, finding);
}

static void write_new_rules(FILE *file, const struct job *job) {
    ARRAY_EACH(finding, job->report->findings)
        if (needs_fixing(job->options, finding) && !finding->summed_sites)
            report_write_suppression(file, finding);
}

static void write_rule_lists(FILE *file, const struct job *job) {
    SCRATCH_ARENA(arena);
    struct page page = {file, job->report, &job->style, &arena};
    ARRAY_EACH(label, job->report->unused_rules)
        if (job->options->lists_unused_rules) PAGE_LINE(&page, TONE_PLAIN, "Unused rule: %s", *label);
    if (job->options->prints_rules) write_new_rules(file, job);
}

static bool is_text(const struct options *options) { return text_is(options->format->name, "text"); }

static void write_main(FILE *file, const struct job *job) {
    SCRATCH_ARENA(arena);
    const struct options *options = job->options;
    bool is_worth_writing =
        !options->is_quiet || !is_text(options) || report_outcome(job->report) != OUTCOME_CLEAR;
    ARRAY_EACH(finding, job->report->findings) is_worth_writing |= needs_fixing(options, finding);
    if (is_worth_writing) options->format->write(file, job->report, &job->style);
    ARRAY_EACH(note, job->report->notes)
        if (!is_worth_writing)
            fprintf(file, "culeak: %s\n", text_made_valid(&arena, remark_sentence(&arena, note, NULL), true));
    if (!is_text(options)) return;
    write_rule_lists(file, job);
    if (options->foreign.dialect) foreign_write_summary(file, options, job->report, job->pid);
}

static void write_json(FILE *file, const struct job *job) {
    report_write_json(file, job->report, &job->style);
}
static void write_html(FILE *file, const struct job *job) {
    format_named("html")->write(file, job->report, &job->style);
}

static void write_metrics(FILE *file, const struct job *job) { report_write_metrics(file, job->report); }

static bool write_stream(FILE *stream, const char *name, job_writer *write, struct job job) {
    if (write == write_main && job.options->format->write == report_write_pprof && isatty(fileno(stream)))
        return fail(
            "a pprof profile is binary, so it is not shown; use culeak report --format pprof -o FILE");
    job.style.uses_colour = style_wants_colour(stream);
    /* In one piece, so that the reports of a job's ranks don't interleave. */
    if (stream == stderr) setvbuf(stream, NULL, _IOFBF, 1 << 16);
    write(stream, &job);
    if (fflush(stream) == 0 && !ferror(stream)) return true;
    bool nobody_listens = (stream == stdout || stream == stderr) && (errno == EPIPE || errno == EBADF);
    return nobody_listens || fail("cannot write %s: %s", name, strerror(errno));
}

static bool write_file(const char *path, job_writer *write, struct job job) {
    struct replacement file;
    if (!path || !replacement_begin(&file, path)) return false;
    FILE *stream = fdopen(fcntl(file.fd, F_DUPFD_CLOEXEC, 0), "w");
    bool written =
        stream ? write_stream(stream, path, write, job) : fail("cannot write %s: %s", path, strerror(errno));
    if (stream && fclose(stream) != 0 && written)
        written = fail("cannot write %s: %s", path, strerror(errno));
    if (written) return replacement_commit(&file);
    replacement_abandon(&file);
    return false;
}

static bool write_descriptor(int descriptor, struct job job) {
    FILE *stream = fdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "w");
    if (!stream) return fail("cannot write to descriptor %d: %s", descriptor, strerror(errno));
    bool written = write_stream(stream, "the report", write_main, job);
    fclose(stream);
    return written;
}

static bool write_if_asked(const char *pattern, job_writer *write, struct job job) {
    return !pattern || write_file(capture_path_expand(&job.options->arena, pattern, job.pid), write, job);
}

static void remove_accepted(struct options *options, struct report *report) {
    if (options->suppression_paths.count) rules_apply(options->rules, report);
    if (options->baseline_paths.count)
        baseline_apply(&options->baseline, report, options->baseline_paths.items[0]);
    report_add_cut_stack_gaps(report);
}

void output_metrics_so_far(void *state, struct capture *capture, int pid) {
    struct options *options = state;
    struct report report = {.options = options->analysis};
    report_add_capture(&report, capture);
    report_finish(&report);
    remove_accepted(options, &report);
    write_if_asked(options->metrics_path, write_metrics, (struct job){options, &report, {0}, pid});
    arena_deinit(&report.arena);
}

int output_report(struct options *options, struct report *report, struct style style, const char *path,
                  FILE *stream, int pid, int usual_status) {
    style.lists_all = options->lists_all;
    remove_accepted(options, report);
    foreign_add_notes(options, report);
    if (!options->lists_all && !report->is_diff) report_sum_quiet(report);

    struct job job = {options, report, style, pid};
    bool written = options->log_path ? write_if_asked(options->log_path, write_main, job)
                   : options->foreign.has_log_descriptor
                       ? write_descriptor(options->foreign.log_descriptor, job)
                   : path ? write_file(path, write_main, job)
                          : write_stream(stream, "the report", write_main, job);
    if (!is_text(options)) written &= write_stream(stderr, "the rules", write_rule_lists, job);
    written &= write_if_asked(options->json_path, write_json, job);
    written &= write_if_asked(options->html_path, write_html, job);
    written &= write_if_asked(options->metrics_path, write_metrics, job);
    written &= write_if_asked(options->new_rules_path, write_new_rules, job);
    if (!written) return STATUS_CULEAK_FAILED;
    /* As in Valgrind, 0 means that no status is asked for. */
    return options->error_exit_status > 0 && fails_run(options, report) ? options->error_exit_status
                                                                        : usual_status;
}
