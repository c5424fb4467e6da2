#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/progress.h"
#include "base/replacement.h"
#include "capture/capture.h"
#include "cli/output.h"
#include "compare/merge.h"
#include "record/attach/attachment.h"
#include "record/supervisor.h"
#include "symbols/symbols.h"

/* culeak.start() runs `culeak attach parent`, and makes its reports from snapshots. */
static int serve_parent(void) {
    struct attachment attachment = {.target = {getppid(), geteuid(), getegid(), NULL}};
    bool is_served = attachment_record(&attachment);
    arena_deinit(&attachment.capture.arena);
    return is_served ? 0 : STATUS_CULEAK_FAILED;
}

static int report_attachment(struct options *options, struct attachment *attachment, const char *path) {
    progress_show("naming frames");
    symbols_name_frames(&attachment->capture);
    bool is_saved = path && capture_write(&attachment->capture, path);
    struct report report = {.options = options->analysis};
    report_add_capture(&report, &attachment->capture);
    report_finish(&report);
    progress_end();
    struct style style = {.capture_path = is_saved ? path : NULL, .capture_is_new = true};
    int status = output_report(options, &report, style, NULL, stdout, attachment->target.pid, 0);
    arena_deinit(&report.arena);
    return path && !is_saved ? STATUS_CULEAK_FAILED : status;
}

int command_attach(struct options *options) {
    struct arena *arena = &options->arena;
    if (options->operands.count != 1) return fail("usage: culeak attach [OPTIONS] PID"), STATUS_CULEAK_FAILED;
    if (text_is(options->operands.items[0], "parent")) return serve_parent();
    struct attachment attachment = {.agent = file_of_installation(arena, "libculeak-agent.so"),
                                    .seconds = options->duration_seconds,
                                    .keep_all_sites = options->lists_all,
                                    .is_quiet = options->is_quiet};
    struct target *target = &attachment.target;
    if (!attachment.agent || !target_examine(target, arena, options->operands.items[0], attachment.agent))
        return STATUS_CULEAK_FAILED;
    const char *pattern =
                   options->output ? options->output : capture_path_default(arena, target->program, ".db"),
               *path = options->no_capture ? NULL : capture_path_expand(arena, pattern, target->pid);
    if (!options->no_capture && (!path || !file_check_writable(path))) return STATUS_CULEAK_FAILED;
    if (!output_spares(options, target->program) || !output_check(options)) return STATUS_CULEAK_FAILED;
    int status =
        attachment_record(&attachment) ? report_attachment(options, &attachment, path) : STATUS_CULEAK_FAILED;
    arena_deinit(&attachment.capture.arena);
    return status;
}
