#include "analysis/growth.h"

#include <math.h>

#include "analysis/in_flight.h"
#include "base/files.h"

/* Faster or briefer than this, recurring allocations are a loop that fills something, not the program's
 * rhythm. */
#define MIN_RHYTHM_SECONDS 0.25
#define MIN_BEAT_SECONDS 0.5e-6

/* A script's exit handlers run before its interpreter is seen to shut down, and are not later work. */
#define SCRIPT_EXIT_SECONDS 2.0

/* A site's figures at each sample of one series. */
struct curve {
    const struct series *series;
    size_t count;
    struct trend_point points[TREND_MAX_POINTS];
    const struct sample *samples[TREND_MAX_POINTS];
    double allocations[TREND_MAX_POINTS];
};

struct subject {
    const struct process *process;
    const struct site *site;
    const struct point *points;
    size_t point_count;
    struct curve time;      /* Up to the end of work. */
    struct sample work_end; /* When the program began to shut down, or to release this site for good. */
};

static double seconds(int64_t time_ns) { return (double)time_ns / SECOND_NS; }

const struct series *growth_time_series(const struct process *process) {
    const struct series *last = process->series.count ? ROW(process->series, process->series.count) : NULL;
    return last && last->source == SERIES_TIME && last->sample_count ? last : NULL;
}

static void trace(const struct subject *subject, const struct series *series, struct curve *curve) {
    const struct point *next = subject->points, *end = next + subject->point_count;
    struct point now = {0};
    size_t followed = 0;
    curve->series = series;
    curve->count = 0;
    for (int64_t link = series ? series->first_sample : 0;
         series && link < series->first_sample + series->sample_count && curve->count < TREND_MAX_POINTS;
         link++) {
        for (; next < end && next->sample <= link; next++)
            if (next->sample == link) now = *next;
        const struct sample *sample = curve->samples[curve->count] = ROW(subject->process->samples, link);
        curve->allocations[curve->count] = (double)now.allocations;
        curve->points[curve->count++] = (struct trend_point){(double)sample->cycle, seconds(sample->time_ns),
                                                             (double)now.count, (double)now.bytes};
        if (now.allocations < subject->site->allocations) followed = curve->count;
    }
    in_flight_mend(curve->points, curve->count, followed, (double)subject->site->count);
}

static double size_of(struct trend_point point) { return point.bytes > 0 ? point.bytes : point.count; }

/* Shutdown is not later work, and neither is the freeing that begins it. */
static void find_end_of_work(struct subject *subject) {
    const struct process *process = subject->process;
    struct curve *time = &subject->time;
    trace(subject, growth_time_series(process), time);
    if (process->shutdown_ns)
        subject->work_end = (struct sample){.time_ns = process->shutdown_ns,
                                            .cpu_ns = process->shutdown_cpu_ns,
                                            .launches = process->shutdown_launches};
    else if (time->count)
        subject->work_end = *time->samples[time->count - 1];
    size_t end = time->count;
    while (end > 1 && time->allocations[end - 1] == time->allocations[end - 2] &&
           size_of(time->points[end - 1]) <= size_of(time->points[end - 2]))
        end--;
    /* Its last allocations and its release can fall between the same two samples. */
    bool is_abrupt = end > 1 && size_of(time->points[end - 1]) < size_of(time->points[end - 2]);
    end -= is_abrupt;
    while (end < time->count && size_of(time->points[end]) == size_of(time->points[end - 1])) end++;
    if (end == 0 || end == time->count || (double)subject->site->count > time->points[end - 1].count / 2)
        return;
    /* Work that goes on long after the release shows that it was no shutdown. An abrupt one is also how a
     * phase ends, so it gets no allowance in a short run. */
    double before = time->points[end - 1].seconds - seconds(process->start_ns),
           after = seconds(subject->work_end.time_ns) - time->points[end].seconds;
    if (after > fmax(before / 2, is_abrupt ? 0 : 2) ||
        (subject->work_end.launches - time->samples[end]->launches) * 3 > time->samples[end]->launches + 3)
        return;
    subject->work_end = *time->samples[end - 1];
    time->count = end;
}

static bool grew_after(const struct subject *subject, int64_t time_ns, double size) {
    for (size_t i = 0; i < subject->time.count; i++)
        if (subject->time.samples[i]->time_ns > time_ns && size_of(subject->time.points[i]) > size * 1.25)
            return true;
    return false;
}

static bool other_cycles_followed(const struct subject *subject, const struct series *series, int64_t last_ns,
                                  double span) {
    ARRAY_EACH(other, subject->process->series) {
        if (other == series || other->source > SERIES_STEP || other->last_ns <= last_ns) continue;
        int64_t before = 0;
        for (int64_t i = 0; i < other->sample_count; i++) {
            const struct sample *sample = ROW(subject->process->samples, other->first_sample + i);
            if (sample->time_ns <= last_ns) before = sample->cycle;
        }
        int64_t after = other->cycles - before;
        if (after >= TREND_MIN_CYCLES && after * 3 > before &&
            (before == 0 || seconds(other->last_ns - last_ns) > span / 3))
            return true;
    }
    return false;
}

/* After marked cycles, only busy time counts: a server that waits has not finished growing. */
static bool later_work_ran(const struct subject *subject, const struct series *series,
                           const struct sample *first, const struct sample *last, bool is_marked) {
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a curve has a sample for each of its points.
    int64_t last_ns = is_marked ? series->last_ns : last->time_ns,
            last_launches = is_marked ? series->last_launches : last->launches;
    double span = seconds(last_ns - first->time_ns);
    if (other_cycles_followed(subject, series, last_ns, span)) return true;
    int64_t launches = last_launches - first->launches,
            later_launches = subject->work_end.launches - last_launches;
    if (later_launches > 0 && later_launches * 3 > launches + (is_marked ? 6 : 0)) return true;
    if (launches >= TREND_MIN_CYCLES) return false;
    if (is_marked) {
        /* Idle worker threads may spin, and so use more processor time than passes. */
        double busy = fmin(seconds(subject->work_end.cpu_ns - last->cpu_ns),
                           seconds(subject->work_end.time_ns - last->time_ns));
        return busy > fmax(span / 2, subject->site->script_stack ? SCRIPT_EXIT_SECONDS : MIN_RHYTHM_SECONDS);
    }
    return seconds(subject->work_end.time_ns - last_ns) > fmax(span / 3, 0.1);
}

static struct growth from_fit(struct trend_fit fit, const char *cycle, enum series_source source) {
    if (fit.trend != TREND_RISING) return (struct growth){.trend = fit.trend};
    return (struct growth){TREND_RISING,
                           cycle,
                           source,
                           fit.count_per_x,
                           fit.bytes_per_x,
                           fit.bytes_per_second,
                           .is_doubtful = fit.is_doubtful};
}

/* Of nested cycles, the one that adds a single allocation is the one that causes it. */
static bool is_better(struct growth candidate, struct growth best) {
    if (candidate.trend != best.trend || best.trend != TREND_RISING) return candidate.trend > best.trend;
    if (candidate.is_doubtful != best.is_doubtful) return best.is_doubtful;
    if (candidate.source != best.source) return candidate.source < best.source;
    bool is_whole = candidate.count_per_cycle > 0.9;
    if (is_whole != (best.count_per_cycle > 0.9)) return is_whole;
    return is_whole ? candidate.count_per_cycle < best.count_per_cycle * 0.9
                    : candidate.bytes_per_cycle > best.bytes_per_cycle;
}

static struct growth by_marks(const struct subject *subject, bool *outlasts_marks) {
    struct growth best = {0};
    double size_at_end = 0;
    int64_t end_ns = 0;
    ARRAY_EACH(series, subject->process->series) {
        if (series->source >= SERIES_BEAT) break;
        if (series->cycles < TREND_MIN_CYCLES || series->sample_count < 2) continue;
        struct curve curve;
        trace(subject, series, &curve);
        if (!curve.count) continue;
        const char *name = series->source == SERIES_LOAD ? "load" : series->name;
        struct growth growth = from_fit(trend_fit(curve.points, curve.count, TREND_MIN_CYCLES - 1), name,
                                        (enum series_source)series->source);
        double size = size_of(curve.points[curve.count - 1]);
        /* What a load or a context leaves behind, it leaves whatever follows. */
        bool is_intrinsic = series->source >= SERIES_CONTEXT &&
                            fabs(growth.count_per_cycle - round(growth.count_per_cycle)) < 1e-9;
        if (growth.trend == TREND_RISING && !is_intrinsic && !grew_after(subject, series->last_ns, size) &&
            later_work_ran(subject, series, curve.samples[0], curve.samples[curve.count - 1], true))
            growth = (struct growth){.trend = TREND_BOUNDED};
        if (is_better(growth, best)) best = growth;
        if (series->last_ns > end_ns) end_ns = series->last_ns, size_at_end = size;
    }
    *outlasts_marks = best.trend != TREND_RISING && grew_after(subject, end_ns, size_at_end);
    return best;
}

/* Steady means that after warm-up, half the beats take about half the time. */
static bool is_rhythm(const struct curve *curve) {
    if (curve->count < TREND_MIN_CYCLES - 1) return false;
    size_t from = curve->count / 4, middle = (from + curve->count) / 2, launching = 0;
    const struct trend_point *points = curve->points, *last = &points[curve->count - 1];
    for (size_t i = 1; i < curve->count; i++)
        launching += curve->samples[i]->launches > curve->samples[i - 1]->launches;
    if (launching >= TREND_MIN_CYCLES - 2 && launching * 2 >= curve->count - 1) return true;
    double beats = last->x - points[from].x, span = last->seconds - points[from].seconds;
    if (last->seconds - points->seconds < MIN_RHYTHM_SECONDS || beats <= 0 || span < beats * MIN_BEAT_SECONDS)
        return false;
    return fabs((points[middle].x - points[from].x) / beats -
                (points[middle].seconds - points[from].seconds) / span) < 0.25;
}

/* Keeps the samples at which x has moved on. */
static void keep_beats(struct curve *curve) {
    size_t kept = 0;
    for (size_t i = 0; i < curve->count; i++) {
        if (curve->points[i].x <= (kept ? curve->points[kept - 1].x : 0)) continue;
        curve->samples[kept] = curve->samples[i];
        curve->points[kept++] = curve->points[i];
    }
    curve->count = kept;
}

static struct growth by_beats(const struct subject *subject, struct curve *curve) {
    keep_beats(curve);
    if (!is_rhythm(curve) || curve->points[curve->count - 1].x < TREND_MIN_CYCLES) return (struct growth){0};
    struct growth growth =
        from_fit(trend_fit(curve->points, curve->count, TREND_MIN_CYCLES - 2), "iteration", SERIES_BEAT);
    if (growth.trend == TREND_RISING &&
        later_work_ran(subject, curve->series, curve->samples[0], curve->samples[curve->count - 1], false))
        return (struct growth){.trend = TREND_BOUNDED};
    size_t first = 0, last = curve->count - 1;
    while (first < last && curve->points[first].count <= 0) first++;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a curve has a sample for each of its points.
    int64_t launches = curve->samples[last]->launches - curve->samples[first]->launches;
    growth.is_brief = curve->points[last].seconds - curve->points[first].seconds < TREND_MIN_SECONDS &&
                      launches < TREND_MIN_CYCLES;
    return growth;
}

static struct growth by_own_rhythm(const struct subject *subject) {
    struct curve curve = subject->time;
    for (size_t i = 0; i < curve.count; i++) curve.points[i].x = curve.allocations[i];
    for (size_t i = 0; i < subject->point_count; i++) {
        const struct series *series =
            ROW(subject->process->series, ROW(subject->process->samples, subject->points[i].sample)->series);
        if (series->source != SERIES_BEAT) continue;
        trace(subject, series, &curve);
        break;
    }
    struct growth growth = by_beats(subject, &curve);
    /* A site that allocates a whole number of times in each of the program's beats grows that much per beat.
     */
    double beats = subject->time.series ? (double)subject->time.series->cycles : 0;
    double per_beat = beats > 0 ? (double)subject->site->allocations / beats : 1;
    if (round(per_beat) >= 2 && fabs(per_beat - round(per_beat)) < 0.03 * per_beat &&
        round(per_beat) < 1000) {
        growth.count_per_cycle *= round(per_beat);
        growth.bytes_per_cycle *= round(per_beat);
    }
    return growth;
}

static struct growth by_time(const struct subject *subject) {
    struct curve curve = subject->time;
    struct growth growth = by_beats(subject, &curve);
    if (growth.trend != TREND_UNKNOWN) return growth;
    curve = subject->time;
    for (size_t i = 0; i < curve.count; i++) curve.points[i].x = curve.points[i].seconds;
    growth = from_fit(trend_fit(curve.points, curve.count, TREND_MIN_SECONDS), "second", SERIES_TIME);
    if (growth.trend != TREND_UNKNOWN) return growth;
    /* Too short to call rising, but it may plainly have stopped. */
    size_t first = 0, last = 0;
    while (first < curve.count && curve.points[first].count <= 0) first++;
    for (size_t i = last = first; i < curve.count; i++)
        if (size_of(curve.points[i]) > size_of(curve.points[last])) last = i;
    bool has_stopped =
        last < curve.count && later_work_ran(subject, NULL, curve.samples[first], curve.samples[last], false);
    return (struct growth){.trend = has_stopped ? TREND_BOUNDED : TREND_UNKNOWN};
}

struct growth growth_of_site(const struct process *process, const struct site *site,
                             const struct point *points, size_t point_count) {
    struct growth growth = {.trend = site->allocations == 1 ? TREND_ONCE : TREND_UNKNOWN};
    struct point peak = {.count = site->count, .bytes = site->bytes}, least = {0};
    for (size_t i = 0; i < point_count; i++) {
        if (points[i].bytes > peak.bytes || (points[i].bytes == peak.bytes && points[i].count > peak.count))
            peak = points[i];
        if (points[i].count > 0 && !least.count) least = points[i];
    }
    if (site->allocations > 1 && least.count) {
        struct subject subject = {
            .process = process, .site = site, .points = points, .point_count = point_count};
        find_end_of_work(&subject);
        bool outlasts_marks;
        growth = by_marks(&subject, &outlasts_marks);
        if (growth.trend == TREND_UNKNOWN || growth.is_doubtful || outlasts_marks) {
            struct growth unmarked = by_own_rhythm(&subject);
            if (unmarked.trend == TREND_UNKNOWN) unmarked = by_time(&subject);
            if (unmarked.trend > growth.trend || (unmarked.trend == TREND_RISING && !unmarked.is_doubtful))
                growth = unmarked;
        }
    }
    bool grew = growth.trend >= TREND_BOUNDED && (peak.bytes > least.bytes || peak.count > least.count);
    if (growth.is_doubtful)
        growth = (struct growth){.trend = TREND_UNKNOWN, .is_brief = growth.is_brief, .is_doubtful = true};
    growth.peak_count = peak.count;
    growth.peak_bytes = peak.bytes;
    growth.grew = grew;
    return growth;
}
