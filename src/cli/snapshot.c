#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/replacement.h"
#include "cli/output.h"
#include "compare/merge.h"
#include "record/remote.h"
#include "record/snapshot.h"
#include "record/supervisor.h"

enum { PATIENCE_SECONDS = 10 };

/* The command that started the program has the timelines, so it writes the capture if it is still there. */
static bool take(struct job *job, const char *path) {
    struct ledger *ledger = &job->lead;
    const char *problem = remote_scan(ledger, path, job->is_whole, PATIENCE_SECONDS * SECOND_NS);
    if (problem) return fail("cannot scan process %d: %s", ledger->pid, problem);
    while (__atomic_load_n(&ledger->header->snapshot_step, __ATOMIC_ACQUIRE) == SNAPSHOT_SCANNED &&
           remote_is_supervised(ledger) && access(ledger->path, F_OK) == 0)
        sleep_ns(MILLISECOND_NS);
    uint32_t step = ledger->header->snapshot_step;
    bool written = step == SNAPSHOT_SCANNED ? snapshot_write_unsupervised(job, path)
                                            : step == SNAPSHOT_WRITTEN || fail("cannot write %s", path);
    remote_release(ledger);
    return written;
}

static const char *choose_path(struct options *options, const struct ledger *ledger) {
    struct arena *arena = &options->arena;
    if (options->no_capture) {
        char *path = arena_format(arena, "%s/culeak-snapshot.XXXXXX", temporary_folder());
        int fd = mkstemp(path);
        if (fd < 0) return fail("cannot write in %s: %s", temporary_folder(), strerror(errno)), NULL;
        close(fd);
        return path;
    }
    if (options->output) return capture_path_expand(arena, options->output, ledger->pid);
    const char *program = ledger_text(ledger, ledger->header->program), *path;
    for (unsigned number = 1;; number++) {
        path = capture_path_expand(
            arena,
            capture_path_default(arena, program ? program : "program", arena_format(arena, ".%u.db", number)),
            ledger->pid);
        if (!path || access(path, F_OK) != 0) return path;
    }
}

static bool load(const struct options *options, struct report *report, const char *path) {
    if (!output_load(report, path, output_may_condense(options))) return false;
    report_finish(report);
    if (!output_begin_again(report)) return true;
    if (!output_load(report, path, false)) return false;
    report_finish(report);
    return true;
}

int command_snapshot(struct options *options) {
    struct job job;
    if (options->operands.count != 1)
        return fail("usage: culeak snapshot [OPTIONS] PID"), STATUS_CULEAK_FAILED;
    if (!job_open(&job, options->operands.items[0])) return STATUS_CULEAK_FAILED;
    char folder[PATH_MAX];
    const char *path = choose_path(options, &job.lead);
    const char *full_path = path && *path != '/' && getcwd(folder, sizeof folder)
                                ? arena_format(&options->arena, "%s/%s", folder, path)
                                : path;
    struct report report = {.options = options->analysis};
    int status = STATUS_CULEAK_FAILED;
    bool is_loaded = path && file_check_writable(path) && output_check(options) && take(&job, full_path) &&
                     load(options, &report, path);
    if (path && options->no_capture) unlink(path);
    if (is_loaded) {
        struct style style = {.capture_path = options->no_capture ? NULL : path, .capture_is_new = true};
        status = output_report(options, &report, style, NULL, stdout, job.lead.pid, 0);
    }
    arena_deinit(&report.arena);
    job_close(&job);
    return status;
}
