#include <stdlib.h>

#include "import/probe_log.h"
#include "import/scan.h"

/* Far more than a real log has. A run that is over a limit is marked as damaged. */
enum { MAX_RUNS = 64, MAX_KEPT_BYTES = 16 << 20, NAME_BYTES = 256 };

static const char *keep(struct log *log, const char *text) {
    log->kept_bytes += NAME_BYTES + sizeof(struct log_frame);
    return arena_copy_part(&log->arena, text, strnlen(text, NAME_BYTES));
}

static bool read_row(char *text, struct probe_row *row) {
    if (row->count) return false;
    while (text && *text && row->count < WINDOWS_PROBE_SAMPLES)
        text = scan_number(text, &row->numbers[row->count++]);
    return text && !*text;
}

static bool read_frame(struct log *log, struct probe_site *site, char *text) {
    char *plus = strrchr(text, '+');
    if (!plus || site->frames.count == WINDOWS_PROBE_FRAMES) return false;
    *plus = '\0';
    *ARRAY_ADD(&log->arena, site->frames) = (struct log_frame){
        .module = keep(log, text), .offset = (int64_t)(strtoull(plus + 1, NULL, 16) & INT32_MAX)};
    return true;
}

/* Returns whether the line made sense there. */
static bool read_field(struct log *log, struct probe_run *run, char *text) {
    struct probe_site *site = run->sites.count ? ROW(run->sites, run->sites.count) : NULL;
    char *rest;
    if (log->kept_bytes > MAX_KEPT_BYTES) return false;
    if ((rest = scan_word(text, "system "))) return (run->system = keep(log, rest));
    if ((rest = scan_word(text, "driver "))) return (run->driver = keep(log, rest));
    if ((rest = scan_word(text, "gpu"))) return (run->gpu = keep(log, rest));
    if ((rest = scan_word(text, "failed "))) return (run->failure = keep(log, rest));
    if ((rest = scan_word(text, "cuda "))) return scan_number(rest, &run->cuda_version);
    if ((rest = scan_word(text, "cycles "))) return read_row(rest, &run->cycles);
    if ((rest = scan_word(text, "microseconds "))) return read_row(rest, &run->microseconds);
    if ((rest = scan_word(text, "at "))) return site && read_frame(log, site, rest);
    if ((rest = scan_word(text, "bytes "))) return site && read_row(rest, &site->bytes);
    if ((rest = scan_word(text, "blocks "))) return site && read_row(rest, &site->blocks);
    if ((rest = scan_word(text, "total of "))) return scan_number(rest, &run->site_count);
    if (scan_word(text, "result ")) return run->has_result = true;
    if (!(rest = scan_word(text, "site"))) return false;
    log->kept_bytes += 4 * sizeof *site;
    rest = scan_word(rest, "in ");
    ARRAY_ADD(&log->arena, run->sites)->call = rest ? keep(log, rest) : NULL;
    return true;
}

bool probe_read_line(struct log *log, char *line) {
    char *text = scan_find(line, WINDOWS_PROBE_PREFIX), *name = scan_word(text, "probe ");
    if (!text) return false;
    if (!log->probe_runs.count || (name && log->probe_runs.count < MAX_RUNS))
        *ARRAY_ADD(&log->arena, log->probe_runs) = ARENA_NEW(&log->arena, struct probe_run, 1);
    struct probe_run *run = *ROW(log->probe_runs, log->probe_runs.count);
    if (name && !run->name) {
        name[strcspn(name, " ")] = '\0';
        run->name = keep(log, name);
    } else if (!read_field(log, run, text)) {
        run->is_damaged = true;
    }
    return true;
}
