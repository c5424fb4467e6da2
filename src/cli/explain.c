#include <unistd.h>

#include "cli/output.h"
#include "compare/merge.h"
#include "import/import.h"

static bool add_logs(struct options *options, struct report *report) {
    ARRAY_EACH(path, options->operands) {
        struct capture capture = {0};
        bool read = output_spares(options, *path) && import_log(&capture, *path);
        if (read) report_add_capture(report, &capture);
        arena_deinit(&capture.arena);
        if (!read) return false;
    }
    report_finish(report);
    return true;
}

int command_explain(struct options *options) {
    struct report report = {.options = options->analysis};
    int status = STATUS_CULEAK_FAILED;
    if (output_check(options) && add_logs(options, &report))
        status = output_report(options, &report, (struct style){0}, options->output, stdout, getpid(), 0);
    arena_deinit(&report.arena);
    return status;
}
