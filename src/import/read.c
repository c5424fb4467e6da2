#include <ctype.h>

#include "import/probe_log.h"
#include "import/readers.h"
#include "import/scan.h"

/* Finds "==123==" or, with Valgrind's --time-stamp, "==00:00:00:01.234 123==". Returns what follows. */
static char *after_pid(char *line, int *pid) {
    for (char *at = line; (at = strstr(at, "=="));) {
        char *start = at + strspn(at, "="), *digits;
        at = start + strspn(start, "0123456789:. ");
        for (digits = at; digits > start && isdigit((unsigned char)digits[-1]);) digits--;
        int64_t number;
        if (at[0] != '=' || at[1] != '=' || !scan_number(digits, &number) || number > INT32_MAX) continue;
        *pid = (int)number;
        return at + 2 + strspn(at + 2, " ");
    }
    return NULL;
}

/* Open MPI's "[1,3]<stderr>:", torchrun's "[rank3]:", MPICH's "[3] ", and "3: " from srun or CTest. */
static int launcher_tag(char *line) {
    int64_t number;
    char *bracket = strstr(line, "]<std"), *rest;
    while (bracket && bracket > line && isdigit((unsigned char)bracket[-1])) bracket--;
    bool is_found = scan_number(bracket, &number) || scan_number(scan_find(line, "[rank"), &number) ||
                    scan_word(scan_number(scan_word(line, "["), &number), "] ") ||
                    ((rest = scan_number(line, &number)) && rest[0] == ':' && (!rest[1] || rest[1] == ' '));
    return is_found && number < 4096 ? (int)number + 1 : 0;
}

static void read_line(struct log *log, char *line) {
    int pid = 0, tag = launcher_tag(line);
    char *text = after_pid(line, &pid);
    if (!text && (probe_read_line(log, line) || sanitizer_read_line(log, line, tag))) return;
    if (lsan_read_line(log, text ? text : line, pid, tag) || valgrind_read_line(log, text ? text : line, pid))
        return;
    if (!text) windows_read_line(log, line);
}

/* Drops a process that is empty: a reader may have taken a line of prose for its own. */
static void finish_processes(struct log *log) {
    size_t kept = 0;
    ARRAY_EACH(item, log->processes) {
        struct log_process *process = *item;
        log_end_run(log, process);
        size_t current = 0;
        ARRAY_EACH(record, process->records)
            if (!record->is_outdated) process->records.items[current++] = *record;
        process->records.count = current;
        if (process->records.count || process->has_banner || process->has_summary || process->has_end ||
            process->hit_fatal_error || process->returned_error || process->signal || process->other_errors ||
            process->other_leaks)
            log->processes.items[kept++] = process;
    }
    log->processes.count = kept;
}

bool log_read(struct log *log, const char *path) {
    struct lines *lines = lines_open(&log->arena, path);
    if (!lines) return false;
    const char *advice = lines->read_bytes
                             ? "Nothing in it is a banner, a leak record, a summary or a Windows stack."
                             : "It is empty.";
    struct xml_reader *xml = xml_reader_create(log);
    for (char *line; (line = lines_next(lines));)
        if (!xml_read_line(xml, lines, line) && *line && !lines->is_continuation) read_line(log, line);
    xml_reader_destroy(xml);
    finish_processes(log);
    if (!lines_close(lines, path)) return false;
    bool has_leak_check = false;
    ARRAY_EACH(process, log->processes)
        has_leak_check |= (*process)->records.count || (*process)->has_summary;
    if (log->other_tool && !has_leak_check)
        return fail("%s is a log of %s, which does not look for leaks", path, log->other_tool);
    return log->processes.count || log->probe_runs.count ||
           fail("%s is not a log of Valgrind, LeakSanitizer or compute-sanitizer. %s", path, advice);
}
