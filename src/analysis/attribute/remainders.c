/* What rises though no site holds it. Each such figure becomes a finding with no stack. */
#include <math.h>

#include "analysis/attribute/attribution.h"
#include "analysis/measure/outside_rise.h"
#include "analysis/thresholds.h"

struct figures {
    struct attribution *attribution;
    sample_array samples;
    double *values; /* By sample. */
};

static struct outside_rise rise_of(const struct figures *figures) {
    return outside_rise_of(figures->attribution->process, figures->attribution->stretches, figures->values);
}

static struct finding *add_finding(const struct figures *figures, enum kind kind, struct outside_rise rise) {
    struct attribution *attribution = figures->attribution;
    bool is_memory = kind_is_memory(kind);
    struct finding *finding = ARENA_NEW(attribution->scratch, struct finding, 1);
    *finding = (struct finding){.entry_key = identity_with_text(0, kind_name(kind)),
                                .facts = {.kind = kind,
                                          .state = STATE_REACHABLE,
                                          .owner = OWNER_RUNTIME,
                                          .is_remainder = true,
                                          .rises = true},
                                .device = -1,
                                .growth = rise.growth,
                                .is_untraced = true,
                                .in_job = attribution->process->rank >= 0};
    finding->growth.cycle = report_text_copy(attribution->report, rise.growth.cycle);
    if (!is_memory) finding->growth.rate = (struct rate){.count_per_cycle = rise.growth.rate.bytes_per_cycle};
    for (size_t i = rise.first; i <= rise.last; i++) {
        if (isnan(figures->values[i])) continue;
        int64_t size = (int64_t)fmax(figures->values[i] - (is_memory ? figures->values[rise.first] : 0), 0);
        finding->amount = is_memory ? (struct amount){1, size} : (struct amount){size, 0};
        *ARRAY_ADD(attribution->scratch, finding->curve) =
            (struct curve_point){seconds_of(figures->samples.items[i]->time_ns), finding->amount};
    }
    attribution_add(attribution, finding);
    return finding;
}

static bool matters(struct outside_rise rise) { return rise.gain >= REMAINDER_BYTES && !rise.is_brief; }

static double *host_bytes_in_sites(const struct figures *figures) {
    struct attribution *attribution = figures->attribution;
    struct level *mapped = ARENA_NEW(attribution->scratch, struct level, figures->samples.count);
    EACH_VIEW(view, attribution)
    if (view->site->kind == KIND_MMAP)
        history_add_levels(attribution->process, view->history, figures->samples.items,
                           figures->samples.count, mapped);
    double *bytes = ARENA_NEW(attribution->scratch, double, figures->samples.count);
    for (size_t i = 0; i < figures->samples.count; i++)
        bytes[i] = mapped[i].bytes + (double)figures->samples.items[i]->host_bytes;
    return bytes;
}

/* The figure also rises as a large block is first written to, and with the headers and tables that go with
 * new blocks. Neither is a remainder, and the parts at the end tell. */
static enum trend add_host(struct figures *figures, const struct books *books) {
    const double *in_sites = host_bytes_in_sites(figures);
    for (size_t i = 0; i < figures->samples.count; i++) {
        const struct sample *sample = figures->samples.items[i];
        figures->values[i] = sample->resident_bytes < 0 || !sample->file_bytes
                                 ? NAN
                                 : (double)(sample->resident_bytes - sample->file_bytes) - in_sites[i];
    }
    struct outside_rise rise = rise_of(figures);
    if (!rise.growth.cycle) return rise.growth.trend;
    int64_t idle = books->host_bytes[HOST_IDLE], unexplained = books->host_bytes[HOST_UNEXPLAINED];
    if (!matters(rise) || rise.gain < OVERHEAD_FACTOR * (in_sites[rise.last] - in_sites[rise.first]) ||
        (books->host_moment && (double)(idle + unexplained) < FREED_SHARE * rise.gain))
        return TREND_UNKNOWN;
    add_finding(figures, idle > unexplained ? KIND_IDLE_HEAP : KIND_HOST_REST, rise);
    return TREND_RISING;
}

static enum trend add_gpu(struct figures *figures) {
    const struct request_check *requests = &figures->attribution->requests;
    for (size_t i = 0; i < figures->samples.count; i++) {
        const struct sample *sample = figures->samples.items[i];
        bool has_requests = requests->source == GPU_FROM_REQUESTS;
        double known =
            has_requests ? requests->sums[i] : (double)(sample->gpu_bytes + sample->pool_idle_bytes);
        bool is_comparable = sample->nvml_bytes >= 0 && (sample->nvml_is_current || !has_requests);
        figures->values[i] = is_comparable ? (double)sample->nvml_bytes - known : NAN;
    }
    struct outside_rise rise = rise_of(figures);
    if (!rise.growth.cycle) return rise.growth.trend;
    if (!matters(rise)) return TREND_UNKNOWN;
    add_finding(figures, KIND_GPU_REST, rise);
    return TREND_RISING;
}

static void add_copied(struct figures *figures) {
    for (size_t i = 0; i < figures->samples.count; i++)
        figures->values[i] = (double)figures->samples.items[i]->copied_bytes;
    struct outside_rise rise = rise_of(figures);
    if (matters(rise) && rise.gain >= COPIED_BYTES) add_finding(figures, KIND_COPIED, rise);
}

/* A run can open hundreds in too few samples for a trend. */
static struct outside_rise from_first_to_last(const struct figures *figures) {
    size_t first = 0, last = figures->samples.count;
    while (first < last && isnan(figures->values[first])) first++;
    while (first < last && isnan(figures->values[--last])) continue;
    if (first >= last) return (struct outside_rise){0};
    double gain = figures->values[last] - figures->values[first],
           seconds =
               seconds_of(figures->samples.items[last]->time_ns - figures->samples.items[first]->time_ns),
           rate = seconds > 0 ? gain / seconds : 0;
    return (struct outside_rise){.growth = {.trend = TREND_UNKNOWN,
                                            .cycle = "second",
                                            .source = SERIES_TIME,
                                            .rate = {.bytes_per_cycle = rate},
                                            .seconds = seconds},
                                 .gain = gain,
                                 .first = first,
                                 .last = last};
}

static void add_descriptors(struct figures *figures) {
    const struct process *process = figures->attribution->process;
    for (size_t i = 0; i < figures->samples.count; i++)
        figures->values[i] =
            figures->samples.items[i]->descriptors > 0 ? (double)figures->samples.items[i]->descriptors : NAN;
    struct outside_rise rise = rise_of(figures);
    if (rise.growth.trend == TREND_UNKNOWN && !process->uses_cuda) rise = from_first_to_last(figures);
    if (rise.gain < REMAINDER_DESCRIPTORS) return;
    struct finding *finding = add_finding(figures, KIND_DESCRIPTOR, rise);
    finding->commonest_file = report_text_copy(figures->attribution->report, process->commonest_file);
}

void remainders_add(struct attribution *attribution, struct process_summary *summary) {
    struct figures figures = {attribution, timed_samples(attribution->scratch, attribution->process), NULL};
    figures.values = ARENA_NEW(attribution->scratch, double, figures.samples.count);
    summary->host_memory.other_trend = add_host(&figures, &summary->books);
    summary->gpu_memory.other_trend = add_gpu(&figures);
    add_copied(&figures);
    add_descriptors(&figures);
}
