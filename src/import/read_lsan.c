/* LeakSanitizer, alone or inside AddressSanitizer. Only its first line has a pid. */
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"

/* "in name /path/file.c:12:3" or "in name (/path/module+0x1f) (BuildId: ...)"; the name may be missing. */
static struct log_frame parse_frame(char *text) {
    struct log_frame frame = {0};
    char *group = scan_cut_group(text, '(', ')'), *plus;
    if (scan_word(group, "BuildId:")) group = scan_cut_group(text, '(', ')');
    if (group && (plus = strrchr(group, '+'))) {
        *plus = '\0';
        frame.module = group;
        frame.offset = (int64_t)(strtoull(plus + 1, NULL, 16) & INT64_MAX);
    }
    char *name = scan_word(text, "in ");
    frame.function = name;
    if (!name || group) return frame;
    /* Both the name and the path may have spaces. */
    char *space = strstr(name, " /");
    if (!space) space = strrchr(name, ' ');
    if (!space || !strpbrk(space, "./") || strchr(space, ')')) return frame;
    *space++ = '\0';
    frame.line = scan_cut_line(space);
    frame.file = space;
    return frame;
}

static bool read_frame(struct log *log, char *line, int tag) {
    int64_t index = 0;
    char *address = NULL;
    for (char *hash = line; !address && (hash = strchr(hash, '#'));)
        address = scan_word(scan_number(++hash, &index), "0x");
    if (!address) return false;
    struct log_process *process = log_tagged(log, TOOL_LSAN, tag);
    if (index == 0 && process->draft.frame_count) log_end_record(log, process);
    log_add_frame(log, process, parse_frame(text_trim(address + strspn(address, "0123456789abcdefABCDEF"))));
    return true;
}

bool lsan_read_line(struct log *log, char *line, int pid, int tag) {
    struct record record = {.type = RECORD_LOST};
    if (read_frame(log, line, tag)) return true;
    if (scan_amount(scan_find(line, "irect leak of"), &record.amount)) {
        if (strstr(line, "Indirect leak of")) record.type = RECORD_INDIRECT;
        log_begin_record(log, log_tagged(log, TOOL_LSAN, tag), record);
        return true;
    }
    if (!strstr(line, "Sanitizer")) return false;
    if (strstr(line, "WARNING: ThreadSanitizer")) log->other_tool = "ThreadSanitizer";
    bool is_error = scan_find(scan_find(line, "ERROR:"), "Sanitizer:"),
         is_fatal = strstr(line, "LeakSanitizer has encountered a fatal");
    bool is_summary = scan_amount(scan_find(scan_find(line, "SUMMARY:"), "Sanitizer:"), &record.amount);
    if (!is_error && !is_fatal && !is_summary) return false;
    struct log_process *process =
        pid ? log_begin_tagged(log, TOOL_LSAN, pid, tag) : log_tagged(log, TOOL_LSAN, tag);
    log_end_record(log, process);
    if (is_summary) {
        log_add_summary(log, process, REACH_LOST, record.amount);
        process->has_end = true;
    } else if (strstr(line, "detected memory leaks")) {
        if (process->has_banner) log_begin_check(log, process);
        process->has_banner = true;
    } else {
        process->hit_fatal_error = true;
        process->other_errors += is_error;
    }
    return true;
}
