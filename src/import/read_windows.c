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

/* The start of the number that ends here; or NULL. In "5.720" the dot may mark thousands or a fraction, so
 * that is no number. */
static char *number_before(char *line, char *end) {
    while (end > line && end[-1] == ' ') end--;
    char *start = end;
    while (start > line && (isdigit((unsigned char)start[-1]) || start[-1] == ',')) start--;
    while (*start == ',') start++;
    bool is_part = start > line && (isalpha((unsigned char)start[-1]) || start[-1] == '.');
    bool is_grouped_otherwise =
        start - line > 1 && start[-1] == ' ' && isdigit((unsigned char)start[-2]) && end - start == 3;
    for (char *comma = start; (comma = memchr(comma, ',', (size_t)(end - comma))); comma++)
        is_grouped_otherwise |= strspn(comma + 1, "0123456789") != 3;
    return start < end && !is_part && !is_grouped_otherwise ? start : NULL;
}

/* "---------- Block 1 at 0x...: 40 bytes ----------" or "40 bytes long" from a tool; "4,096bytes", "4 KB:" or
 * "Size: 4096" as people label a stack. Prose mentions sizes too, so a label must end its line. */
static bool parse_size(char *line, int64_t *bytes) {
    static const struct {
        const char *name;
        int shift;
    } units[] = {{"bytes", 0}, {"byte", 0}, {"KiB", 10}, {"KB", 10}, {"MiB", 20}, {"MB", 20}, {"B", 0}};
    char *unit = strstr(line, " bytes"), *end = line + strlen(line);
    if (unit && (strstr(line, "Block ") || strstr(line, " block at ") || strcasestr(line, "leak")))
        return scan_number(number_before(line, unit), bytes);
    while (end > line && strchr(" :.)*`", end[-1])) end--;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        size_t length = strlen(units[i].name);
        if ((size_t)(end - line) <= length || strncasecmp(end - length, units[i].name, length) != 0) continue;
        if (!scan_number(number_before(line, end - length), bytes) || *bytes >> (47 - units[i].shift))
            return false;
        *bytes <<= units[i].shift;
        return true;
    }
    return strcasestr(line, "size") && scan_number(number_before(line, end), bytes);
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
        int64_t bytes, count;
        if (!parse_size(line, &bytes)) return false;
        amount->bytes = bytes;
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
