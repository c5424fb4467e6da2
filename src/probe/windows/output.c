#include "probe/windows/output.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static void put_line(FILE *file, const char *label, const char *format, va_list arguments) {
    fprintf(file, WINDOWS_PROBE_PREFIX "%s", label);
    vfprintf(file, format, arguments);
    fputc('\n', file);
    fflush(file);
}

void output_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_line(stdout, "", format, arguments);
    va_end(arguments);
}

void output_failure(const char *format, ...) {
    /* The log is usually sent to a file, where the user would not look. */
    bool is_redirected = GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) != FILE_TYPE_CHAR;
    FILE *files[] = {stdout, stderr};
    for (int i = 0; i <= is_redirected; i++) {
        va_list arguments;
        va_start(arguments, format);
        put_line(files[i], "failed ", format, arguments);
        va_end(arguments);
    }
    exit(PROBE_CANNOT_RUN);
}

static void put_row(const char *label, const int64_t *numbers, size_t count) {
    printf(WINDOWS_PROBE_PREFIX "%s", label);
    for (size_t i = 0; i < count; i++) printf(" %" PRId64, numbers[i]);
    putchar('\n');
}

static void put_totals(const struct total *totals, size_t count) {
    int64_t bytes[WINDOWS_PROBE_SAMPLES], blocks[WINDOWS_PROBE_SAMPLES];
    for (size_t i = 0; i < count; i++) {
        bytes[i] = totals[i].bytes > 0 ? totals[i].bytes : 0;
        blocks[i] = totals[i].blocks > 0 ? totals[i].blocks : 0;
    }
    put_row("  bytes", bytes, count);
    put_row("  blocks", blocks, count);
}

/* Only the file's name, since the log is meant to be passed on. */
static void put_frame(void *address) {
    const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE module;
    char path[4 * MAX_PATH];
    if (!GetModuleHandleExA(flags, address, &module) || !GetModuleFileNameA(module, path, sizeof path))
        return output_line("  at unloaded+0x0");
    const char *slash = strrchr(path, '\\');
    output_line("  at %s+0x%" PRIxPTR, slash ? slash + 1 : path, (uintptr_t)address - (uintptr_t)module);
}

static void add(struct total *sum, struct total total, int sign) {
    sum->bytes += sign * total.bytes;
    sum->blocks += sign * total.blocks;
}

/* A driver keeps blocks from thousands of stacks. Those that gained nothing are written as one. */
void output_samples(const struct sample *samples, size_t count, struct total before) {
    int64_t cycles[WINDOWS_PROBE_SAMPLES], times[WINDOWS_PROBE_SAMPLES];
    for (size_t i = 0; i < count; i++) cycles[i] = samples[i].cycle, times[i] = samples[i].microseconds;
    put_row("cycles", cycles, count);
    put_row("microseconds", times, count);

    struct total level[WINDOWS_PROBE_SAMPLES] = {0}, whole[WINDOWS_PROBE_SAMPLES] = {0};
    int site_count = 1;
    for (uint32_t number = 0; number < MAX_STACKS; number++) {
        struct total totals[WINDOWS_PROBE_SAMPLES] = {0};
        for (size_t i = 0; i < count; i++) {
            totals[i] = samples[i].totals[number];
            if (!number) add(&totals[i], before, -1);
            add(&whole[i], totals[i], 1);
        }
        if (totals[count - 1].bytes <= totals[0].bytes && totals[count - 1].blocks <= totals[0].blocks) {
            for (size_t i = 0; i < count; i++) add(&level[i], totals[i], 1);
            continue;
        }
        const struct stack *stack = stacks_get(number);
        site_count++;
        output_line("site%s%s", stack->call ? " in " : "", stack->call ? stack->call : "");
        for (size_t i = 0; i < stack->frame_count; i++) put_frame(stack->frames[i]);
        put_totals(totals, count);
    }
    output_line("site of all that gained nothing");
    put_totals(level, count);
    output_line("total of %d sites", site_count);

    /* The first half leaves time for caches to fill. */
    size_t middle = count / 2, last = count - 1;
    double span = (double)(cycles[last] - cycles[middle]);
    output_line("result %.0f bytes in %.1f blocks per cycle, after cycle %" PRId64,
                (double)(whole[last].bytes - whole[middle].bytes) / span,
                (double)(whole[last].blocks - whole[middle].blocks) / span, cycles[middle]);
}
