/* Runs the probe program under culeak, and sums up what each cycle cost. */
#include "analysis/thresholds.h"
#include "base/files.h"
#include "base/units.h"
#include "catalog/probes.h"
#include "cli/output.h"
#include "report/page.h"
#include "report/phrases.h"

struct cost {
    double once_bytes, bytes_per_cycle, handles_per_cycle;
};

struct costs {
    struct cost host, gpu;
    int cycles;
};

static void add_cost(struct costs *costs, enum kind kind, int64_t open_bytes, double bytes_per_cycle,
                     double count_per_cycle) {
    struct cost *cost = kind_is_cudas(kind) ? &costs->gpu : &costs->host;
    if (open_bytes) cost->once_bytes += (double)open_bytes - bytes_per_cycle * costs->cycles;
    cost->bytes_per_cycle += bytes_per_cycle;
    if (!kind_is_memory(kind)) cost->handles_per_cycle += count_per_cycle;
}

static void add_finding(struct costs *costs, const struct finding *finding) {
    const struct growth *growth =
        finding->growth.trend == TREND_RISING ? &finding->growth : &(struct growth){0};
    /* A mapping that is kept may be address space and no more. */
    bool is_reserve = (finding->facts.kind == KIND_MMAP || finding->facts.kind == KIND_FILE_VIEW) &&
                      finding->facts.state != STATE_LOST && growth->trend != TREND_RISING;
    if (finding->facts.state == STATE_RECLAIMED || is_reserve) return;
    /* What piles up until the end is a cost per cycle, even if it is freed then. */
    add_cost(costs, finding->facts.kind, finding->facts.state == STATE_RELEASED ? 0 : finding->amount.bytes,
             growth->rate.bytes_per_cycle, growth->rate.count_per_cycle);
    ARRAY_EACH(included, finding->includes)
        add_cost(costs, included->kind, included->amount.bytes, included->rate.bytes_per_cycle,
                 included->rate.count_per_cycle);
}

static void put_cost(struct page *page, const char *where, struct cost cost, int cycles) {
    page_put(page, TONE_PLAIN, "  %-5s %s once", where,
             units_bytes(page->arena, cost.once_bytes > 0 ? cost.once_bytes : 0));
    if (cycles >= MIN_CYCLES)
        page_put(page, cost.bytes_per_cycle > 0 ? TONE_WARNING : TONE_PLAIN, ", %s per cycle",
                 units_bytes(page->arena, cost.bytes_per_cycle));
    if (cost.handles_per_cycle > 0) page_put(page, TONE_WARNING, " and %.3g handles", cost.handles_per_cycle);
    if (cycles > 1 && cycles < MIN_CYCLES)
        page_put(page, TONE_PLAIN, "; too short to tell the cost per cycle");
    page_end_line(page);
}

static void put_versions(struct page *page, const struct process_summary *process) {
    if (!process->nvidia_libraries.count) return;
    page_put(page, TONE_PLAIN, "  with");
    ARRAY_EACH(library, process->nvidia_libraries) page_put(page, TONE_PLAIN, " %s", *library);
    if (process->driver_name) page_put(page, TONE_PLAIN, "; driver %s", process->driver_name);
    if (process->driver_version)
        page_put(page, TONE_PLAIN, "; CUDA %d.%d", process->driver_version / 1000,
                 process->driver_version % 1000 / 10);
    ARRAY_EACH(gpu, process->gpu_names) page_put(page, TONE_PLAIN, "; %s", *gpu);
    page_end_line(page);
}

static void sum_up(struct options *options, const struct report *report, int program_status) {
    if (options->format->write != report_write_text || program_status != 0) return;
    SCRATCH_ARENA(arena);
    struct costs costs = {.cycles = options->cycles};
    ARRAY_EACH(finding, report->findings) add_finding(&costs, finding);
    struct page page = {stderr, report, &(struct style){.uses_colour = style_wants_colour(stderr)}, &arena};
    const char *operand = options->operands.items[1];
    PAGE_LINE(&page, TONE_STRONG, "culeak probe %s%s%s: %s", options->operands.items[0], operand ? " " : "",
              operand ? operand : "", units_of(&arena, options->cycles, "cycle"));
    put_cost(&page, "host", costs.host, options->cycles);
    if (report_main_process(report)->gpu_names.count) put_cost(&page, "GPU", costs.gpu, options->cycles);
    put_versions(&page, report_main_process(report));
    page_end_line(&page);
}

int command_probe(struct options *options) {
    enum { DEFAULT_CYCLES = 20 };
    const char *name = options->operands.items[0];
    bool is_load = text_is(name, "load");
    if (!text_is_one_of(name, &PROBE_NAMES[1]))
        return fail("unknown probe '%s'; the probes are:" PROBE_NAMES, name), STATUS_CULEAK_FAILED;
    if (options->operands.count != 1u + is_load)
        return fail("usage: culeak probe %s%s [--cycles N]", name, is_load ? " LIBRARY" : ""),
               STATUS_CULEAK_FAILED;
    if (!options->cycles) options->cycles = text_is(name, "init") ? 1 : DEFAULT_CYCLES;
    char *command[] = {file_of_installation(&options->arena, "culeak-probe"), (char *)name,
                       arena_format(&options->arena, "%d", options->cycles),
                       (char *)options->operands.items[1], NULL};
    return command[0]
               ? run_and_report(options, command, arena_format(&options->arena, "probe-%s", name), sum_up)
               : STATUS_CULEAK_FAILED;
}
