#include "import/explain.h"

#include <unistd.h>

#include "cli/output.h"

static bool add_logs(struct options *options, struct report *report) {
    ARRAY_EACH(path, options->operands) {
        struct log log = {0};
        bool read = output_spares(options, *path) && log_read(&log, *path);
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
    if (output_check(options) && add_logs(options, &report))
        status = output_report(options, &report, (struct style){0}, options->output, stdout, getpid(), 0);
    arena_deinit(&report.arena);
    return status;
}
