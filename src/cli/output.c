#include "cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/symbols.h"
#include "base/files.h"
#include "record/supervisor.h"

bool output_load(struct report *report, const char *path) {
    struct capture capture = {0};
    bool read = capture_read(&capture, path);
    if (read) {
        symbols_name_frames(&capture); /* A checkpoint has no names yet. */
        report_add_capture(report, &capture);
    }
    arena_deinit(&capture.arena);
    return read;
}

bool output_check(struct options *options) {
    const char *path =
        options->json_path ? capture_path_expand(&options->arena, options->json_path, getpid()) : NULL;
    return !options->json_path || (path && file_check_writable(path));
}

static bool write_stream(FILE *stream, const char *name, report_writer *write, const struct report *report,
                         struct style style) {
    style.uses_colour = style_wants_colour(stream);
    /* In one piece, so that the reports of a job's ranks don't interleave. */
    if (stream == stderr) setvbuf(stream, NULL, _IOFBF, 1 << 16);
    write(stream, report, &style);
    return (fflush(stream) == 0 && !ferror(stream)) || errno == EPIPE || errno == EBADF ||
           fail("cannot write %s: %s", name, strerror(errno));
}

static bool write_file(const char *path, report_writer *write, const struct report *report,
                       struct style style) {
    struct replacement file;
    if (!path || !replacement_begin(&file, path)) return false;
    FILE *stream = fopen(file.temporary, "we");
    bool written = stream ? write_stream(stream, path, write, report, style)
                          : fail("cannot write %s: %s", path, strerror(errno));
    if (stream && fclose(stream) != 0 && written)
        written = fail("cannot write %s: %s", path, strerror(errno));
    if (written) return replacement_commit(&file);
    replacement_abandon(&file);
    return false;
}

static bool fails_run(const struct options *options, const struct report *report) {
    ARRAY_EACH(finding, report->findings)
        if (!finding->is_aside && options->fail_on >> finding->verdict & 1) return true;
    return options->fail_on & FAIL_ON_GAP && report_has_gap(report);
}

int output_report(struct options *options, struct report *report, struct style style, const char *path,
                  FILE *stream, int pid, int usual_status) {
    style.lists_all = options->lists_all;
    if (!options->lists_all && !report->is_diff) report_sum_quiet(report);
    bool written = path ? write_file(path, options->format->write, report, style)
                        : write_stream(stream, "the report", options->format->write, report, style);
    if (options->json_path)
        written &= write_file(capture_path_expand(&options->arena, options->json_path, pid),
                              report_write_json, report, style);
    if (!written) return STATUS_CULEAK_FAILED;
    /* As in Valgrind, 0 means that no status is asked for. */
    return options->error_exit_status > 0 && fails_run(options, report) ? options->error_exit_status
                                                                        : usual_status;
}
