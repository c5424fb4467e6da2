#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/ledger.h"
#include "base/progress.h"
#include "base/replacement.h"
#include "capture/capture.h"
#include "catalog/probes.h"
#include "cli/output.h"
#include "compare/merge.h"
#include "record/launch.h"
#include "record/supervisor.h"
#include "symbols/symbols.h"

static int report_recording(struct options *options, struct recording *recording,
                            run_inspector *before_report) {
    progress_show("naming frames");
    symbols_name_frames(&recording->capture);
    progress_show("saving the capture");
    bool is_saved = recording->capture_path && capture_write(&recording->capture, recording->capture_path);
    struct report report = {.options = options->analysis};
    progress_show("judging the findings");
    report_add_capture(&report, &recording->capture);
    report_finish(&report);
    progress_end();
    if (before_report) before_report(options, &report, recording->program_status);
    struct style style = {.capture_path = is_saved ? recording->capture_path : NULL, .capture_is_new = true};
    int status = output_report(options, &report, style, NULL, stderr, report.processes.items->pid,
                               recording->program_status);
    arena_deinit(&report.arena);
    return recording->capture_path && !is_saved ? STATUS_CULEAK_FAILED : status;
}

/* Each checkpoint needs tables as large as the last one did. Fresh pages would cost more than the work. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

int run_and_report(struct options *options, char *const *command, const char *name,
                   run_inspector *before_report) {
    struct recording recording = {.command = command,
                                  .keep_all_sites = options->lists_all,
                                  .observe = options->metrics_path ? output_metrics_so_far : NULL,
                                  .observer = options};
    int status = launch_check(command[0]);
    if (status) return status;
    if (!options->no_capture) {
        recording.capture_pattern =
            options->output ? options->output : capture_path_default(&options->arena, name, ".db");
        const char *path = capture_path_expand(&options->arena, recording.capture_pattern, getpid());
        if (!path) return STATUS_CULEAK_FAILED;
        if (!file_check_writable(path))
            return fail("choose another place for the capture with -o, or pass --no-capture"),
                   STATUS_CULEAK_FAILED;
    }
    const char *program = launch_find(&options->arena, command[0]), *pattern = recording.capture_pattern;
    if ((program && !output_spares(options, program)) || !output_check(options)) return STATUS_CULEAK_FAILED;
    /* A probe that can't run must leave an earlier capture alone, so it has no checkpoints. */
    bool is_probe = options->command == COMMAND_PROBE;
    if (is_probe) recording.capture_pattern = NULL;
    /* A sampled run may have started this one. */
    unsetenv(LEDGER_SAMPLE_VARIABLE);
    if (options->is_sampled) setenv(LEDGER_SAMPLE_VARIABLE, "1", true);
    keep_freed_memory();
    status = supervisor_record(&recording);
    if (is_probe && recording.program_status == PROBE_CANNOT_RUN)
        status = STATUS_CULEAK_FAILED; /* It has said why. */
    if (is_probe && status == 0 && pattern)
        recording.capture_path =
            capture_path_expand(&options->arena, pattern, (int)recording.capture.processes.items->pid);
    if (status == 0) status = report_recording(options, &recording, before_report);
    arena_deinit(&recording.capture.arena);
    return status;
}

/* `R -d culeak` drops R's arguments, and without one of them R refuses to read a script from its input. */
static bool is_bare_r(const struct options *options) {
    const char *folder = strstr(options->operands.items[0], "/bin/exec/");
    return options->operands.count == 1 && folder && text_is(path_file_name(folder), "R") &&
           getenv("R_HOME") && !isatty(STDIN_FILENO);
}

int command_run(struct options *options) {
    char *const *command = (char *const *)options->operands.items;
    char *with_vanilla[] = {command[0], "--vanilla", NULL};
    if (is_bare_r(options)) {
        fputs("culeak: R -d drops R's arguments, so R runs with --vanilla. To choose them, use: culeak R "
              "ARGUMENTS < SCRIPT\n",
              stderr);
        command = with_vanilla;
    }
    return run_and_report(options, command, command[0], NULL);
}
