#include "analysis/summary.h"

#include "base/files.h"

static double seconds(int64_t time_ns) { return (double)time_ns / SECOND_NS; }

static void copy_text(struct report *report, text_array *texts, const char *text) {
    *ARRAY_ADD(&report->arena, *texts) = report_text_copy(report, text);
}

static struct memory_figures figures_of(const struct sample *sample, bool of_gpu) {
    struct memory_figures figures = {of_gpu ? sample->gpu_bytes : sample->host_bytes,
                                     of_gpu ? sample->pool_idle_bytes : 0,
                                     of_gpu ? sample->nvml_bytes : sample->resident_bytes,
                                     -1,
                                     {0}};
    int64_t other_bytes = figures.measured_bytes - figures.tracked_bytes - figures.idle_bytes;
    if (figures.measured_bytes >= 0) figures.other_bytes = other_bytes > 0 ? other_bytes : 0;
    return figures;
}

/* What a program loads before its loop is start-up, however long that takes. */
static int64_t loop_start_ns(const struct process *process) {
    int64_t start_ns = INT64_MAX;
    ARRAY_EACH(series, process->series) {
        if (series->source == SERIES_TIME || series->source == SERIES_BEAT ||
            series->cycles < TREND_MIN_CYCLES || !series->sample_count)
            continue;
        int64_t time_ns = ROW(process->samples, series->first_sample)->time_ns;
        if (time_ns < start_ns) start_ns = time_ns;
    }
    return start_ns == INT64_MAX ? 0 : start_ns;
}

/* All from one moment, so that they add up: the scan, or the last sample that has the outside figure. */
static struct memory_figures memory_of(const struct process *process, bool of_gpu) {
    const struct series *time = growth_time_series(process);
    struct memory_figures figures = {0, 0, -1, -1, {0}};
    struct trend_point points[TREND_MAX_POINTS];
    size_t count = 0;
    int64_t start_ns = loop_start_ns(process);
    for (int64_t i = 0; time && i < time->sample_count && count < TREND_MAX_POINTS; i++) {
        const struct sample *sample = ROW(process->samples, time->first_sample + i);
        struct memory_figures now = figures_of(sample, of_gpu);
        if (now.measured_bytes >= 0 || figures.measured_bytes < 0) figures = now;
        if (now.measured_bytes >= 0 && sample->time_ns >= start_ns)
            points[count++] = (struct trend_point){seconds(sample->time_ns), seconds(sample->time_ns), 1,
                                                   (double)now.other_bytes + 1};
    }
    figures.other_trend = trend_fit(points, count, TREND_MIN_SECONDS);
    bool is_measured_by_scan = !of_gpu && process->is_scanned && process->resident_bytes;
    if (figures.measured_bytes >= 0 && !is_measured_by_scan) return figures;
    figures.tracked_bytes = 0;
    ARRAY_EACH(site, process->sites)
        if (of_gpu ? site_occupies_card((enum kind)site->kind, (unsigned)site->flags)
                   : site->kind == KIND_HOST)
            figures.tracked_bytes += site->bytes;
    if (!is_measured_by_scan) return figures;
    struct memory_figures at_scan = figures_of(
        &(struct sample){.host_bytes = figures.tracked_bytes, .resident_bytes = process->resident_bytes},
        false);
    at_scan.other_trend = figures.other_trend;
    return at_scan;
}

static void add_history(struct report *report, const struct process *process,
                        struct process_summary *summary) {
    ARRAY_EACH(series, process->series) {
        if (series->source == SERIES_BEAT) continue;
        struct cycle_summary *cycle =
            series->source == SERIES_TIME ? NULL : ARRAY_ADD(&report->arena, summary->cycles);
        if (cycle)
            *cycle = (struct cycle_summary){.name = report_text_copy(report, series->name),
                                            .count = series->cycles};
        for (int64_t i = 0; i < series->sample_count; i++) {
            const struct sample *sample = ROW(process->samples, series->first_sample + i);
            if (cycle)
                *ARRAY_ADD(&report->arena, cycle->sampled_seconds) = seconds(sample->time_ns);
            else
                *ARRAY_ADD(&report->arena, summary->timeline) =
                    (struct memory_point){seconds(sample->time_ns), sample->host_bytes,
                                          sample->resident_bytes, sample->gpu_bytes, sample->nvml_bytes};
        }
    }
}

static int largest_first(const void *left, const void *right) {
    return COMPARE(((const struct memory_holder *)right)->amount.bytes,
                   ((const struct memory_holder *)left)->amount.bytes);
}

static void add_out_of_memory(struct origins *origins, struct process_summary *summary) {
    const struct process *process = origins->process;
    const struct site *failed = ROW(process->sites, process->out_of_memory_site);
    struct origin origin = origin_of_site(origins, failed);
    summary->out_of_memory.call = origin.call;
    summary->out_of_memory.requested_bytes = process->out_of_memory_bytes;
    summary->out_of_memory.device = (int)failed->device;
    summary->out_of_memory.seconds = seconds(process->out_of_memory_ns);
    summary->out_of_memory.stack = origin.stack;
    ARRAY_EACH(holder, process->holders) {
        const struct site *site = ROW(process->sites, holder->site);
        if ((failed->device >= 0 && site->device >= 0 && site->device != failed->device) ||
            site->kind == KIND_IPC || site->flags & SITE_POOL_SEGMENT)
            continue;
        *ARRAY_ADD(&origins->report->arena, summary->out_of_memory.holders) = (struct memory_holder){
            (enum kind)site->kind, {holder->count, holder->bytes}, origin_of_site(origins, site).stack};
    }
    ARRAY_SORT(summary->out_of_memory.holders, largest_first);
}

struct process_summary *summary_add(struct origins *origins) {
    struct report *report = origins->report;
    const struct process *process = origins->process;
    struct process_summary *summary = ARRAY_ADD(&report->arena, report->processes);
    *summary = (struct process_summary){.pid = (int)process->pid,
                                        .rank = (int)process->rank,
                                        .capture = report->capture_count,
                                        .ending_gap = report_text_copy(report, process->ending_gap),
                                        .program = report_text_copy(report, process->program),
                                        .host = report_text_copy(report, process->host),
                                        .system = report_text_copy(report, process->system),
                                        .ending = (enum ending)process->ending,
                                        .status = (int)process->status,
                                        .start_seconds = seconds(process->start_ns),
                                        .seconds = seconds(process->end_ns - process->start_ns),
                                        .is_root = process->is_root,
                                        .uses_cuda = process->uses_cuda,
                                        .driver_name = report_text_copy(report, process->driver_name),
                                        .driver_version = (int)process->driver_version,
                                        .host_memory = memory_of(process, false),
                                        .gpu_memory = memory_of(process, true)};
    if (summary->gpu_memory.measured_bytes < 0)
        summary->nvml_problem = process->uses_cuda ? report_text_copy(report, process->nvml_problem)
                                                   : "the process did not use CUDA";
    ARRAY_EACH(argument, process->arguments) copy_text(report, &summary->command, argument->text);
    ARRAY_EACH(gap, process->gaps) copy_text(report, &summary->gaps, gap->text);
    ARRAY_EACH(note, process->notes) copy_text(report, &summary->notes, note->text);
    ARRAY_EACH(device, process->devices)
        if (device->name && *device->name) copy_text(report, &summary->gpu_names, device->name);
    ARRAY_EACH(module, process->modules)
        if (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART)
            copy_text(report, &summary->nvidia_libraries, path_file_name(module->path));
    add_history(report, process, summary);
    if (process->out_of_memory_site) add_out_of_memory(origins, summary);
    return summary;
}
