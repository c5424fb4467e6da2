#include "analysis/measure/figures.h"

#include "analysis/measure/history.h"
#include "analysis/measure/trend.h"
#include "analysis/thresholds.h"

static struct memory_figures figures_of(const struct sample *sample, bool of_gpu) {
    struct memory_figures figures = {.tracked_bytes = of_gpu ? sample->gpu_bytes : sample->host_bytes,
                                     .idle_bytes = of_gpu ? sample->pool_idle_bytes : 0,
                                     .measured_bytes = of_gpu ? sample->nvml_bytes : sample->resident_bytes,
                                     .other_bytes = -1};
    int64_t other_bytes = figures.measured_bytes - figures.tracked_bytes - figures.idle_bytes;
    if (figures.measured_bytes >= 0) figures.other_bytes = other_bytes > 0 ? other_bytes : 0;
    return figures;
}

/* What a program loads before its loop is start-up, however long that takes. */
static int64_t loop_start_ns(const struct process *process) {
    int64_t start_ns = INT64_MAX;
    ARRAY_EACH(series, process->series) {
        if (series->source >= SERIES_BEAT || series->cycles < MIN_CYCLES || !series->sample_count) continue;
        int64_t time_ns = ROW(process->samples, series->first_sample)->time_ns;
        if (time_ns < start_ns) start_ns = time_ns;
    }
    return start_ns == INT64_MAX ? 0 : start_ns;
}

/* All from one moment, so that they add up: the scan, or the last sample that has the outside figure. */
struct memory_figures memory_figures_of(const struct process *process, bool of_gpu) {
    const struct series *time = series_from(process, SERIES_TIME);
    struct memory_figures figures = {.measured_bytes = -1, .other_bytes = -1};
    struct trend_point points[TREND_MAX_POINTS];
    size_t count = 0;
    int64_t start_ns = loop_start_ns(process);
    for (int64_t i = 0; time && i < time->sample_count && count < TREND_MAX_POINTS; i++) {
        const struct sample *sample = ROW(process->samples, time->first_sample + i);
        struct memory_figures now = figures_of(sample, of_gpu);
        if (now.measured_bytes >= 0 || figures.measured_bytes < 0) figures = now;
        if (now.measured_bytes >= 0 && sample->time_ns >= start_ns)
            points[count++] = (struct trend_point){seconds_of(sample->time_ns), seconds_of(sample->time_ns),
                                                   1, (double)now.other_bytes + 1};
    }
    struct trend_fit fit = trend_fit(points, count, BRIEF_SECONDS);
    figures.other_trend = fit.trend;
    figures.other_bytes_per_second = fit.bytes_per_second;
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
    at_scan.other_trend = fit.trend;
    at_scan.other_bytes_per_second = fit.bytes_per_second;
    return at_scan;
}
