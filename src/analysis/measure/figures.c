#include "analysis/measure/figures.h"

#include "analysis/measure/history.h"

static struct memory_figures figures_of(const struct sample *sample, bool of_gpu) {
    struct memory_figures figures = {.tracked_bytes = of_gpu ? sample->gpu_bytes : sample->host_bytes,
                                     .idle_bytes = of_gpu ? sample->pool_idle_bytes : 0,
                                     .measured_bytes = of_gpu ? sample->nvml_bytes : sample->resident_bytes,
                                     .other_bytes = -1};
    int64_t other_bytes = figures.measured_bytes - figures.tracked_bytes - figures.idle_bytes;
    if (figures.measured_bytes >= 0) figures.other_bytes = other_bytes > 0 ? other_bytes : 0;
    return figures;
}

/* All from one moment, so that they add up: the scan, or the last sample that has the outside figure. */
struct memory_figures memory_figures_of(const struct process *process, bool of_gpu) {
    const struct series *time = series_from(process, SERIES_TIME);
    struct memory_figures figures = {.measured_bytes = -1, .other_bytes = -1};
    for (int64_t i = 0; time && i < time->sample_count; i++) {
        struct memory_figures now = figures_of(ROW(process->samples, time->first_sample + i), of_gpu);
        if (now.measured_bytes >= 0 || figures.measured_bytes < 0) figures = now;
    }
    bool is_measured_by_scan = !of_gpu && process->is_scanned && process->resident_bytes;
    if (figures.measured_bytes >= 0 && !is_measured_by_scan) return figures;
    figures.tracked_bytes = 0;
    ARRAY_EACH(site, process->sites)
        if (of_gpu ? site_occupies_card((enum kind)site->kind, (unsigned)site->flags)
                   : site->kind == KIND_HOST)
            figures.tracked_bytes += site->bytes;
    if (!is_measured_by_scan) return figures;
    return figures_of(
        &(struct sample){.host_bytes = figures.tracked_bytes, .resident_bytes = process->resident_bytes},
        false);
}
