/* Stacks of the form module!function(), from Visual Studio, WinDbg and Visual Leak Detector. */
#include <ctype.h>
#include <stdlib.h>

#include "import/readers.h"
#include "import/scan.h"

static bool is_module_letter(char letter) { return isalnum((unsigned char)letter) || strchr("_.-+", letter); }

/* "c:\app\main.cpp (12): " before the module. */
static void parse_source_before(char *line, char *module, struct log_frame *frame) {
    char *end = module;
    while (end > line && end[-1] == ' ') end--;
    if (end - line < 3 || end[-1] != ':' || end[-2] != ')') return;
    end[-1] = '\0';
    char *open = strrchr(line, '('), *drive = strstr(line, ":\\");
    if (!open || !scan_number(open + 1, &frame->line)) return;
    *open = '\0';
    char *file = text_trim(drive && drive > line && drive < open ? drive - 1 : line);
    for (char *slash = file; (slash = strchr(slash, '\\'));) *slash = '/';
    frame->file = file;
}

static bool parse_frame(char *line, struct log_frame *frame) {
    char *bang = strchr(line, '!'), *module = bang;
    if (!bang || !(isalnum((unsigned char)bang[1]) || bang[1] == '_')) return false;
    while (module > line && is_module_letter(module[-1])) module--;
    char *name = bang + 1, *end = name + strcspn(name, "(+");
    bool has_extension =
        bang - module > 4 && (!strncasecmp(bang - 4, ".dll", 4) || !strncasecmp(bang - 4, ".exe", 4));
    bool is_address = text_starts_with(name, "0x") || strspn(name, "0123456789abcdefABCDEF") >= 8;
    /* Prose has exclamation marks too. */
    bool is_call =
        *end && (strcspn(name, " ") + 1 >= (size_t)(end - name) || text_starts_with(name, "operator"));
    if (module == bang || !(has_extension || is_address || is_call)) return false;
    *frame = (struct log_frame){.module = module, .function = is_address ? NULL : name};
    if (is_address) frame->offset = (int64_t)(strtoull(name, NULL, 16) & 0xffff);
    scan_number(scan_find(end, " Line "), &frame->line);
    *bang = *end = '\0';
    text_trim(name);
    parse_source_before(line, module, frame);
    return true;
}

/* "---------- Block 1 at 0x...: 40 bytes ----------", or "40 bytes long". */
static bool parse_size(char *line, int64_t *bytes) {
    char *unit = strstr(line, " bytes");
    if (!unit || !(strstr(line, "Block ") || strstr(line, " block at ") || strcasestr(line, "leak")))
        return false;
    while (unit > line && (isdigit((unsigned char)unit[-1]) || unit[-1] == ',')) unit--;
    return scan_number(unit, bytes);
}

static bool is_allocator(const char *function) {
    return text_is_one_of(function, "RtlAllocateHeap HeapAlloc malloc calloc realloc");
}

bool windows_read_line(struct log *log, char *line) {
    struct log_process *process = log_process(log, TOOL_WINDOWS, 0);
    struct log_frame frame;
    struct amount *amount = &process->pending_amount;
    if (!parse_frame(line, &frame)) {
        if (strstr(line, "...") || strstr(line, "\xe2\x80\xa6") || strstr(line, "[External Code]"))
            return false;
        log_end_record(log, process);
        process->is_past_main = false;
        int64_t count;
        if (!parse_size(line, &amount->bytes)) return false;
        amount->count = scan_number(scan_find(line, "Count:"), &count) ? count : 1;
        return true;
    }
    const struct record *draft = &process->draft;
    const char *last =
        process->is_reading && draft->frame_count ? draft->frames[draft->frame_count - 1].function : NULL;
    if (text_is(last, "RtlUserThreadStart") ||
        (is_allocator(frame.function) && process->is_reading && draft->frame_count > 2) ||
        (!process->is_reading && (!process->is_past_main || amount->count || is_allocator(frame.function)))) {
        log_begin_record(log, process,
                         amount->count ? (struct record){RECORD_LOST, .amount = *amount}
                                       : (struct record){RECORD_OPEN, .amount.count = 1});
        *amount = (struct amount){0};
    }
    log_add_frame(log, process, frame);
    return true;
}
