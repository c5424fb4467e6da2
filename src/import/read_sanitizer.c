/* The text of compute-sanitizer and cuda-memcheck. */
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"

static char *last_in(char *text) {
    char *last = NULL;
    for (char *at = text; (at = strstr(at, " in ")); at++) last = at;
    return last;
}

/* The versions write:
 *     MODULE (name + 0x1b7) [0x2bb157]     or only MODULE [0x2bb157]
 *     FILE:12:name [0x9109]                with "in MODULE" on the next line
 *     name in FILE:12 [0x9109] in MODULE */
static struct log_frame parse_frame(char *text) {
    struct log_frame frame = {0};
    char *bracket = NULL, *rest, *group, *in;
    for (char *at = text; (at = strstr(at, "[0x")); at++) bracket = at;
    if (bracket) {
        frame.offset = (int64_t)(strtoull(bracket + 1, &rest, 16) & INT64_MAX);
        frame.module = scan_word(scan_word(rest, "]"), "in ");
        *bracket = '\0';
    }
    text = text_trim(text);
    int64_t line;
    if ((in = last_in(text))) {
        *in = '\0';
        frame.line = scan_cut_line(in + 4);
        *(frame.line ? &frame.file : &frame.module) = in + 4;
    } else if ((in = strchr(text, ':')) && (rest = scan_word(scan_number(in + 1, &line), ":"))) {
        *in = '\0';
        frame.file = text, frame.line = line, text = rest;
    } else if (strstr(text, " + 0x") && (group = scan_cut_group(text, '(', ')'))) {
        if ((rest = strstr(group, " + 0x"))) *rest = '\0';
        frame.module = text, text = group;
    } else if (!frame.module && !strchr(text, '(') && strpbrk(text, "/\\.")) {
        frame.module = text, text = NULL;
    }
    frame.function = text;
    return frame;
}

/* 'cudaErrorInvalidValue (error 1) due to "invalid argument" on CUDA API call to cudaFree.' */
void sanitizer_read_failed_call(struct log *log, struct log_process *process, char *text) {
    int64_t error = 0;
    char *call = scan_find(text, "API call to");
    scan_number(scan_find(text, "error"), &error);
    if (call) call[strcspn(call, ". ")] = '\0';
    if (!call || !(strstr(call, "Free") || strstr(call, "Destroy") || strstr(call, "Unregister"))) {
        process->other_errors++;
        return;
    }
    text[strcspn(text, " ")] = '\0';
    log_begin_record(log, process,
                     (struct record){RECORD_FAILED_CALL,
                                     {.count = 1},
                                     .call = call,
                                     .error_name = text,
                                     .error = (int)(error & INT32_MAX)});
}

/* "64 bytes at 0x400200200", "64 bytes from CUDA array 0x1", "an OptixModule with handle 0x1" and their like.
 */
void sanitizer_read_leak(struct log *log, struct log_process *process, char *text) {
    struct record record = {RECORD_GPU, .amount.count = 1};
    char *place = scan_word(scan_number(text, &record.amount.bytes), "byte");
    if (!place) {
        process->other_leaks++;
        return;
    }
    if (strstr(place, "CUDA array")) record.call = "cuArrayCreate";
    if (strstr(place, "CUDA module")) record.call = "cuModuleLoad";
    record.is_on_device_heap = strstr(place, "device heap");
    log_begin_record(log, process, record);
}

static void read_status(struct log *log, struct log_process *process, char *text) {
    struct amount amount;
    if (scan_amount(scan_word(text, "LEAK SUMMARY:"), &amount))
        log_add_amount(&process->summary[REACH_LOST], amount), process->has_summary = true;
    if (scan_word(text, "RACECHECK SUMMARY")) log->other_tool = "racecheck";

    process->has_end |= text_starts_with(text, "ERROR SUMMARY:");
    process->returned_error |= text_starts_with(text, "Target application returned an error");
    if (strstr(text, "terminate successfully")) process->signal = -1;
    process->hit_fatal_error |=
        strstr(text, "terminated before first instrumented") || strstr(text, "No attachable process") ||
        strstr(text, "Device not supported") || strstr(text, "Internal Sanitizer Error") ||
        strstr(text, "Internal Memcheck Error");
    process->other_errors += scan_word(text, "Invalid __") || scan_word(text, "Malloc/Free error");
}

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && text_is(text + strlen(text) - strlen(end), end);
}

/* --prefix puts anything, or nothing, in the place of the equals signs. Then a line is known by its words.
 * Those that other programs might print too count only once the tool has been seen. */
static char *find_message(const struct log *log, char *line) {
    static const char *const later_words[] = {
        "Saved host backtrace", "Program hit ",  "Target application ", "Error: process",
        "Device not supported", "No attachable", "Internal Sanitizer",  "Internal Memcheck",
        "Invalid __",           "Leaked an ",    "Malloc/Free error",   "RACECHECK SUMMARY"};
    struct amount amount;
    char *text;
    if ((text = strstr(line, "Host Frame:"))) return text;
    if ((text = strstr(line, "Leaked ")) &&
        (strstr(text, " bytes at 0x") || strstr(text, " bytes from CUDA")))
        return text;
    if ((text = strstr(line, "LEAK SUMMARY:")) && scan_amount(scan_word(text, "LEAK SUMMARY:"), &amount))
        return text;
    if (ends_with(line, "COMPUTE-SANITIZER")) return strstr(line, "COMPUTE-SANITIZER");
    if (ends_with(line, "CUDA-MEMCHECK")) return strstr(line, "CUDA-MEMCHECK");
    bool is_running = log->latest[TOOL_SANITIZER];
    for (size_t i = 0; is_running && i < COUNT_OF(later_words); i++)
        if ((text = strstr(line, later_words[i]))) return text;
    /* Valgrind's goes on with "from 3 contexts". */
    if (is_running && (text = strstr(line, "ERROR SUMMARY:")) && !strstr(text, " from ")) return text;
    return (text = strstr(line, "=========")) ? text_trim(text + strspn(text, "=")) : NULL;
}

static struct log_frame *last_frame(struct log_process *process) {
    return process->is_reading && process->draft.frame_count
               ? &process->draft.frames[process->draft.frame_count - 1]
               : NULL;
}

/* "in MODULE", on the line after its frame. */
static bool read_module(struct log *log, char *line, int tag) {
    struct log_process *process = log->latest[TOOL_SANITIZER] ? log_tagged(log, TOOL_SANITIZER, tag) : NULL;
    struct log_frame *last = process ? last_frame(process) : NULL;
    if (!last || last->module || strstr(line, "Host Frame:")) return false;
    char *module =
        text_starts_with(line, "in ") ? scan_word(line, "in") : scan_word(strstr(line, " in "), "in");
    if (!module || strstr(line, "SUMMARY")) return false;
    last->module = arena_copy_part(&process->draft_arena, module, strnlen(module, 1000));
    return true;
}

bool sanitizer_read_line(struct log *log, char *line, int tag) {
    if (read_module(log, line, tag)) return true;
    char *text = find_message(log, line), *rest;
    if (!text) return false;
    bool is_banner = text_is_one_of(text, "COMPUTE-SANITIZER CUDA-MEMCHECK");
    struct log_process *process =
        is_banner ? log_begin_tagged(log, TOOL_SANITIZER, 0, tag) : log_tagged(log, TOOL_SANITIZER, tag);
    process->has_banner |= is_banner;
    process->lists_leaks_at_exit |= text_is(text, "COMPUTE-SANITIZER");
    /* An excerpt has no banner. A bare row of equals signs may be anyone's. */
    if (*text && !log->latest[TOOL_SANITIZER]) log->latest[TOOL_SANITIZER] = process;
    if ((rest = scan_word(text, "Host Frame:"))) {
        log_add_frame(log, process, parse_frame(rest));
    } else if (scan_word(text, "Saved host backtrace")) {
        /* A second stack is that of an error whose first line was not recognised. */
        if (last_frame(process)) log_end_record(log, process);
        if (process->is_reading && !process->draft.call && strstr(text, "at cudaMalloc time"))
            process->draft.call = "cudaMalloc";
    } else if (!scan_word(text, "...") && !scan_word(text, "in ")) {
        if (*text || last_frame(process)) log_end_record(log, process);
        if ((rest = scan_word(text, "Leaked ")))
            sanitizer_read_leak(log, process, rest);
        else if ((rest = scan_word(text, "Program hit")))
            sanitizer_read_failed_call(log, process, rest);
        else
            read_status(log, process, text);
    }
    return true;
}
