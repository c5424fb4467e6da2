/* Memcheck's text. */
#include <ctype.h>
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"

static const char *const reach_words[REACH_COUNT] = {"definitely lost", "indirectly lost", "possibly lost",
                                                     "still reachable"};

static char *number_before(char *text, char *end) {
    while (end > text && end[-1] == ' ') end--;
    while (end > text && (isdigit((unsigned char)end[-1]) || end[-1] == ',')) end--;
    return end + (*end == ',');
}

static bool parse_loss(char *text, struct record *record) {
    char *how = scan_find(text, "blocks are"), *bytes = how ? strstr(text, " bytes in ") : NULL;
    char *direct = bytes ? strstr(text, " direct,") : NULL;
    if (!bytes) return false;
    *record = (struct record){0};
    while (record->type < RECORD_GPU && !scan_word(how, reach_words[record->type])) record->type++;
    if (direct) scan_number(scan_word(direct, "direct,"), &record->indirect_bytes);
    return record->type < RECORD_GPU &&
           scan_number(number_before(text, direct ? direct : bytes), &record->amount.bytes) &&
           scan_number(scan_word(bytes, "bytes in"), &record->amount.count);
}

bool valgrind_read_loss(struct log *log, char *text, int pid) {
    struct record record;
    if (!parse_loss(text, &record)) return false;
    struct log_process *process = log_process(log, TOOL_VALGRIND, pid);
    int64_t number = 0, count = 0;
    scan_number(scan_word(scan_number(scan_find(text, "loss record"), &number), "of"), &count);
    bool numbers_restart =
        count && process->loss_count && (count != process->loss_count || number <= process->loss_number);
    if (process->summed_reaches || numbers_restart) log_begin_check(log, process);
    process->loss_number = number;
    process->loss_count = count;
    log_begin_record(log, process, record);
    return true;
}

void valgrind_read_banner(struct log *log, struct log_process *process) {
    log_end_run(log, process);
    process->has_banner = true;
    process->run_has_banner = true;
}

void valgrind_set_command(struct log *log, struct log_process *process, const char *command) {
    if (!process->command && *command)
        process->command = arena_copy_part(&log->arena, command, strnlen(command, 4096));
}

/* "by 0x4010CB2: name (file.c:44)", or "(in MODULE)", which old versions wrote as "(within MODULE)". */
static bool read_frame(struct log *log, char *text, int pid) {
    char *address = strstr(text, "by 0x"), *name;
    if (!address) address = strstr(text, "at 0x");
    /* Visual Leak Detector writes "Block 8 at 0x1E0: 40 bytes". */
    if (!address || (!pid && strstr(address, " bytes"))) return false;
    uint64_t value = strtoull(address + 3, &name, 16);
    if (!(name = scan_word(name, ":"))) return false;
    struct log_process *process = log_process(log, TOOL_VALGRIND, pid);
    if (*address == 'a' && process->draft.frame_count) log_end_record(log, process);
    char *place = text_is(name, "(below main)") ? NULL : scan_cut_group(name, '(', ')');
    struct log_frame frame = {.function = name};
    if (place && !(frame.module = scan_word(place, "in ")) && !(frame.module = scan_word(place, "within ")))
        frame.line = scan_cut_line(place), frame.file = place;
    /* Load addresses differ between processes, but not within a page: enough to tell unnamed frames apart. */
    if (!frame.file) frame.offset = (int64_t)(value & 0xfff);
    log_add_frame(log, process, frame);
    return true;
}

static bool read_summary(struct log *log, char *text, int pid) {
    struct amount amount;
    for (int reach = 0; reach < REACH_COUNT; reach++) {
        if (!scan_amount(scan_word(scan_find(text, reach_words[reach]), ":"), &amount)) continue;
        log_add_summary(log, log_process(log, TOOL_VALGRIND, pid), (enum reach)reach, amount);
        return true;
    }
    if (!strstr(text, "no leaks are possible")) return false;
    struct log_process *process = log_process(log, TOOL_VALGRIND, pid);
    if (process->loss_count && !process->summed_reaches) log_begin_check(log, process);
    for (int reach = 0; reach < REACH_COUNT; reach++)
        log_add_summary(log, process, (enum reach)reach, (struct amount){0});
    return true;
}

bool valgrind_read_line(struct log *log, char *text, int pid) {
    static const char *const other_tools[] = {"Helgrind", "drd", "Massif", "Callgrind", "Cachegrind", "DHAT"};
    if (read_frame(log, text, pid) || read_summary(log, text, pid) || valgrind_read_loss(log, text, pid))
        return true;
    if (!pid) return false;
    struct log_process *process = log_process(log, TOOL_VALGRIND, pid);
    if (!*text && process->draft.frame_count) log_end_record(log, process);
    char *rest;
    int64_t signal;
    for (size_t i = 0; i < COUNT_OF(other_tools); i++)
        if (scan_word(scan_word(text, other_tools[i]), ", a")) log->other_tool = other_tools[i];
    if (text_starts_with(text, "Memcheck, a")) valgrind_read_banner(log, process);
    if (text_starts_with(text, "ERROR SUMMARY")) log_end_run(log, process), process->has_end = true;
    process->hit_fatal_error |= strstr(text, "memory management: out of memory") != NULL;
    if ((rest = scan_word(text, "Command:"))) valgrind_set_command(log, process, rest);
    if (scan_number(scan_find(text, "default action of signal"), &signal))
        process->signal = (int)(signal & 127);
    if (text_is_one_of(text, "Invalid* Mismatched* Conditional* Syscall*") ||
        scan_word(text, "Use of uninit") || scan_word(text, "Source and destination"))
        log_end_record(log, process), process->other_errors++;
    return true;
}
