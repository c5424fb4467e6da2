/* Makes a run of culeak-probe.exe a process, with each cycle as a mark. */
#include <inttypes.h>

#include "base/keys.h"
#include "catalog/logged_names.h"
#include "import/probe_log.h"

#define DRIVER "nvcuda.dll"

static bool is_whole(const struct probe_run *run) {
    const struct probe_row *cycles = &run->cycles, *times = &run->microseconds;
    if (!run->name || !run->has_result || run->is_damaged || !run->sites.count ||
        (size_t)run->site_count != run->sites.count || !cycles->count || times->count != cycles->count ||
        cycles->numbers[0] < 1)
        return false;
    for (size_t i = 1; i < cycles->count; i++)
        if (cycles->numbers[i] <= cycles->numbers[i - 1] || times->numbers[i] < times->numbers[i - 1])
            return false;
    struct amount sum = {0};
    ARRAY_EACH(site, run->sites) {
        if (site->bytes.count != cycles->count || site->blocks.count != cycles->count) return false;
        for (size_t i = 0; i < cycles->count; i++)
            log_add_amount(&sum, (struct amount){site->blocks.numbers[i], site->bytes.numbers[i]});
    }
    /* No heap is so large, and the analysis could not add it up. */
    const int64_t too_large = INT64_C(1) << 47;
    return sum.count < too_large && sum.bytes < too_large && times->numbers[times->count - 1] < too_large;
}

static void add_samples(struct arena *arena, struct process *process, const struct probe_run *run) {
    for (size_t i = 0; i < run->cycles.count; i++)
        *ARRAY_ADD(arena, process->samples) = (struct sample){.series = 1,
                                                              .cycle = run->cycles.numbers[i],
                                                              .time_ns = run->microseconds.numbers[i] * 1000,
                                                              .resident_bytes = -1,
                                                              .nvml_bytes = -1};
    const struct sample *last = ROW(process->samples, process->samples.count);
    process->end_ns = last->time_ns;
    *ARRAY_ADD(arena, process->series) = (struct series){.name = arena_copy(arena, run->name),
                                                         .source = SERIES_MARK,
                                                         .cycles = last->cycle,
                                                         .last_ns = last->time_ns,
                                                         .first_sample = 1,
                                                         .sample_count = (int64_t)process->samples.count};
}

/* The process holds nothing but Windows and the driver, so what is not NVIDIA's allocates for NVIDIA. */
static int64_t add_node(struct arena *arena, struct process *process, struct map *modules, int64_t parent,
                        struct log_frame frame) {
    uint64_t *module = map_at_text(arena, modules, frame.module);
    if (!*module) {
        bool is_nvidias = logged_maker(frame.module) == MAKER_NVIDIA || !strncasecmp(frame.module, "nv", 2);
        *ARRAY_ADD(arena, process->modules) =
            (struct module){.path = arena_copy(arena, frame.module),
                            .maker = is_nvidias ? MAKER_NVIDIA : MAKER_RUNTIME,
                            .is_installed = true};
        *module = process->modules.count;
    }
    ARRAY_ADD(arena, process->lines)->function = arena_copy(arena, frame.function);
    *ARRAY_ADD(arena, process->frames) = (struct frame){.module = (int64_t)*module,
                                                        .offset = frame.offset,
                                                        .first_line = (int64_t)process->lines.count,
                                                        .line_count = 1};
    *ARRAY_ADD(arena, process->nodes) = (struct node){parent, (int64_t)process->frames.count};
    return (int64_t)process->nodes.count;
}

/* Each stack ends in the driver, whether or not it was seen, since the probe calls nothing else. */
static void add_site(struct arena *arena, struct process *process, struct map *modules,
                     const struct probe_site *site) {
    int64_t stack =
        add_node(arena, process, modules, 0, (struct log_frame){.function = site->call, .module = DRIVER});
    for (size_t i = site->frames.count; i-- > 0;)
        stack = add_node(arena, process, modules, stack, site->frames.items[i]);
    struct point point = {.site = (int64_t)process->sites.count + 1};
    for (size_t i = 0; i < site->bytes.count; i++) {
        point.sample = (int64_t)i + 1;
        point.bytes = site->bytes.numbers[i];
        /* Bytes with no block are what is left after the probe took off its own. */
        int64_t count = site->blocks.numbers[i] || !point.bytes ? site->blocks.numbers[i] : 1;
        point.allocations += count > point.count ? count - point.count : 0;
        point.count = count;
        *ARRAY_ADD(arena, process->points) = point;
    }
    *ARRAY_ADD(arena, process->sites) = (struct site){.stack = stack,
                                                      .call = "HeapAlloc",
                                                      .kind = KIND_HOST,
                                                      .device = -1,
                                                      .flags = SITE_UNJUDGED,
                                                      .count = point.count,
                                                      .bytes = point.bytes,
                                                      .allocations = point.allocations};
}

void probe_add_process(struct capture *capture, const struct probe_run *run) {
    struct arena *arena = &capture->arena;
    struct process *process = ARRAY_ADD(arena, capture->processes);
    *process = (struct process){.rank = -1,
                                .program = "culeak-probe.exe",
                                .is_root = true,
                                .ending = END_EXIT,
                                .status = -1,
                                .is_scanned = true,
                                .is_named = true,
                                .driver_version = run->cuda_version & INT32_MAX,
                                .driver_name = arena_copy(arena, run->driver),
                                .system = arena_copy(arena, run->system),
                                .tool = TOOL_PROBE};
    if (run->gpu) ARRAY_ADD(arena, process->devices)->name = arena_copy(arena, run->gpu);
    if (run->failure || !is_whole(run))
        return process_add_gap(
            arena, process,
            (struct gap_row){.code = REMARK_PROBE_INCOMPLETE, .text = arena_copy(arena, run->failure)});
    add_samples(arena, process, run);
    const char *words[] = {process->program, process->series.items->name, "--cycles",
                           arena_format(arena, "%" PRId64, process->series.items->cycles)};
    for (size_t i = 0; i < COUNT_OF(words); i++) ARRAY_ADD(arena, process->arguments)->text = words[i];
    struct map modules = {0};
    ARRAY_EACH(site, run->sites) add_site(arena, process, &modules, site);
}
