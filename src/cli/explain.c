#include "explain/explain.h"

#include <unistd.h>

#include "base/files.h"
#include "cli/output.h"

static bool add_logs(const struct options *options, struct report *report) {
    ARRAY_EACH(path, options->operands) {
        struct log log = {0};
        bool read = log_read(&log, *path);
        if (read) explain_add_log(report, &log, *path);
        log_deinit(&log);
        if (!read) return false;
    }
    report_finish(report);
    return true;
}

int command_explain(struct options *options) {
    static const struct format text = {.name = "text", .write = explain_write_text};
    if (options->format->write == report_write_text) options->format = &text;
    struct report report = {.options = options->analysis};
    int status = STATUS_CULEAK_FAILED;
    if (output_check(options) && output_spares(options->output, options->operands) &&
        (!options->output || file_check_writable(options->output)) && add_logs(options, &report))
        status = output_report(options, &report, (struct style){0}, options->output, stdout, getpid(), 0);
    arena_deinit(&report.arena);
    return status;
}
