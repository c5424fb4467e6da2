/* The commands that read stored captures. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/progress.h"
#include "capture/capture.h"
#include "cli/output.h"
#include "compare/condense.h"
#include "compare/diff.h"
#include "compare/merge.h"

enum { FEW_CAPTURES = 50, READERS = 2 };

/* A terminal gets one line that is rewritten, and a log gets a line for each tenth. */
static void show_progress(size_t done, size_t count) {
    bool is_terminal = isatty(STDERR_FILENO);
    size_t steps = is_terminal ? 100 : 10;
    if (count < FEW_CAPTURES || done * steps / count == (done - 1) * steps / count) return;
    fprintf(stderr, "culeak: merged %zu of %zu captures%c", done, count,
            is_terminal && done < count ? '\r' : '\n');
}

/* Reading a capture takes longer than analysing one, so the next two are read meanwhile. */
struct reading {
    const char *path;
    struct capture capture;
    bool succeeded, has_thread;
    pthread_t thread;
};

static void *read_capture(void *state) {
    struct reading *reading = state;
    reading->succeeded = capture_read(&reading->capture, reading->path);
    return NULL;
}

static void begin_reading(struct reading *reading, text_array paths, size_t index) {
    *reading = (struct reading){.path = index < paths.count ? paths.items[index] : NULL};
    reading->has_thread =
        index > 0 && reading->path && pthread_create(&reading->thread, NULL, read_capture, reading) == 0;
}

static struct reading finish_reading(struct reading *reading) {
    if (reading->has_thread)
        pthread_join(reading->thread, NULL);
    else
        read_capture(reading);
    return *reading;
}

static void merge_captures(struct report *report, text_array paths, bool condenses) {
    unsetenv("DEBUGINFOD_URLS"); /* Naming would do this, which is not safe beside another thread. */
    struct reading ahead[READERS];
    for (size_t i = 0; i < READERS; i++) begin_reading(&ahead[i], paths, i);
    for (size_t i = 0; i < paths.count; i++) {
        struct reading current = finish_reading(&ahead[i % READERS]);
        begin_reading(&ahead[i % READERS], paths, i + READERS);
        if (current.succeeded) {
            output_add(report, &current.capture, condenses);
        } else {
            *ARRAY_ADD(&report->arena, report->gaps) =
                (struct remark){.code = REMARK_CAPTURE_SKIPPED, .detail = current.path};
        }
        arena_deinit(&current.capture.arena);
        show_progress(i + 1, paths.count);
    }
}

static bool load_operands(struct options *options, struct report *report, const char *const *operands,
                          size_t count) {
    text_array paths = {0};
    for (size_t i = 0; i < count; i++)
        if (!output_list_captures(options, operands[i], &paths)) return false;
    ARRAY_EACH(path, paths)
        if (access(*path, F_OK) != 0) return output_load(report, *path, false);
    if (paths.count < FEW_CAPTURES) progress_show("reading the captures");
    merge_captures(report, paths, options->command != COMMAND_DIFF && output_may_condense(options));
    report_finish(report);
    if (output_begin_again(report)) {
        merge_captures(report, paths, false);
        report_finish(report);
    }
    progress_end();
    return report->processes.count;
}

int command_report(struct options *options) {
    struct report report = {.options = options->analysis};
    int status = STATUS_CULEAK_FAILED;
    if (output_check(options) &&
        load_operands(options, &report, options->operands.items, options->operands.count)) {
        struct style style = {.capture_path =
                                  options->operands.count == 1 ? options->operands.items[0] : NULL};
        status =
            output_report(options, &report, style, options->output, stdout, report.processes.items->pid, 0);
    }
    arena_deinit(&report.arena);
    return status;
}

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* What two captures have in common is summed, so both are read before either is judged. */
static bool load_pair(struct options *options, struct report reports[2]) {
    text_array paths = {0};
    for (size_t i = 0; i < 2; i++)
        if (!output_list_captures(options, options->operands.items[i], &paths)) return false;
    struct reading readings[2];
    progress_show("reading the captures");
    for (size_t i = 0; i < 2; i++) begin_reading(&readings[i], paths, i);
    for (size_t i = 0; i < 2; i++) finish_reading(&readings[i]);
    bool succeeded = readings[0].succeeded && readings[1].succeeded;
    if (succeeded) condense_for_diff(&readings[0].capture, &readings[1].capture, &options->analysis);
    for (size_t i = 0; i < 2; i++) {
        if (succeeded) output_add(&reports[i], &readings[i].capture, false);
        arena_deinit(&readings[i].capture.arena);
        report_finish(&reports[i]);
    }
    progress_end();
    return succeeded;
}

static bool load_sides(struct options *options, struct report reports[2]) {
    const char *const *operands = options->operands.items;
    if (output_may_condense(options) && is_file(operands[0]) && is_file(operands[1]))
        return load_pair(options, reports);
    return load_operands(options, &reports[0], operands, 1) &&
           load_operands(options, &reports[1], operands + 1, 1);
}

int command_diff(struct options *options) {
    if (options->operands.count != 2)
        return fail("usage: culeak diff [OPTIONS] BEFORE AFTER"), STATUS_CULEAK_FAILED;
    struct report reports[] = {{.options = options->analysis}, {.options = options->analysis}};
    struct report *before = &reports[0], *after = &reports[1];
    int status = STATUS_CULEAK_FAILED;
    if (output_check(options) && load_sides(options, reports)) {
        report_subtract(after, before);
        status = output_report(options, after, (struct style){0}, options->output, stdout,
                               after->processes.items->pid, 0);
    }
    arena_deinit(&before->arena);
    arena_deinit(&after->arena);
    return status;
}
