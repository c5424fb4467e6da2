/* compute-sanitizer and cuda-memcheck. */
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
static void read_failed_call(struct log *log, struct log_process *process, char *text) {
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

bool sanitizer_read_line(struct log *log, char *line, int tag) {
    char *text = strstr(line, "========="), *rest;
    if (!text && !strstr(line, "Host Frame:") && !strstr(line, " bytes at 0x")) return false;
    text = text ? text_trim(text + strspn(text, "=")) : line;
    if (text_is_one_of(text, "COMPUTE-SANITIZER CUDA-MEMCHECK"))
        log_begin_tagged(log, TOOL_SANITIZER, 0, tag)->has_banner = true;
    struct log_process *process = log_tagged(log, TOOL_SANITIZER, tag);
    struct record record = {RECORD_GPU, .amount.count = 1};
    struct log_frame *last = process->is_reading && process->draft.frame_count
                                 ? &process->draft.frames[process->draft.frame_count - 1]
                                 : NULL;
    if ((rest = scan_find(text, "Host Frame:"))) {
        log_add_frame(log, process, parse_frame(rest));
    } else if ((rest = scan_word(text, "in "))) {
        if (last && !last->module)
            last->module = arena_copy_part(&process->draft_arena, rest, strnlen(rest, 1000));
    } else if (scan_word(scan_number(scan_find(text, "Leaked"), &record.amount.bytes), "bytes at")) {
        log_begin_record(log, process, record);
    } else if (!scan_word(text, "Saved host backtrace") && !scan_word(text, "...")) {
        if (*text || last) log_end_record(log, process);
        if ((rest = scan_word(text, "Program hit")))
            read_failed_call(log, process, rest);
        else
            read_status(log, process, text);
    }
    return true;
}
