#include "analysis/measure/clock.h"

#include "analysis/measure/history.h"
#include "analysis/thresholds.h"

/* How far each clock had run. */
struct moment {
    int64_t time_ns, cpu_ns, launches;
};

static const struct sample *sample_of(const struct process *process, const struct series *series,
                                      int64_t index) {
    return ROW(process->samples, series->first_sample + index);
}

void stretch_add(struct stretch *stretch, const struct sample *sample, double reading) {
    if (stretch->count && reading <= stretch->readings[stretch->count - 1]) {
        stretch->samples[stretch->count - 1] = sample;
    } else if (stretch->count + 1 < TREND_MAX_POINTS) { /* A curve adds one point at the end. */
        stretch->samples[stretch->count] = sample;
        stretch->readings[stretch->count++] = reading;
    }
}

static bool counts_work(const struct series *series) {
    return series->source <= SERIES_STEP && series->cycles >= MIN_CYCLES && series->sample_count > 1;
}

bool stretch_is_work(const struct stretch *stretch) {
    return !stretch->series || counts_work(stretch->series);
}

/* Of all names together. */
static double marks_until(const struct process *process, int64_t time_ns) {
    double marks = 0;
    ARRAY_EACH(series, process->series) {
        if (!counts_work(series)) continue;
        int64_t cycles = series->last_ns <= time_ns ? series->cycles : 0;
        for (int64_t i = series->sample_count; !cycles && i-- > 0;)
            if (sample_of(process, series, i)->time_ns <= time_ns)
                cycles = sample_of(process, series, i)->cycle;
        marks += (double)cycles;
    }
    return marks;
}

/* Marks of other names that come after this one's last are later work, and are counted at its scale. */
static void add_later_marks(const struct process *process, struct stretch *stretch,
                            const struct series *latest) {
    const struct series *series = stretch->series;
    double until_end = marks_until(process, series->last_ns);
    double during = until_end - marks_until(process, stretch->samples[0]->time_ns - 1);
    if (marks_until(process, latest->last_ns) - until_end < MIN_CYCLES) return;
    for (int64_t i = 0; during > 0 && i < latest->sample_count; i++) {
        const struct sample *sample = sample_of(process, latest, i);
        double later = marks_until(process, sample->time_ns) - until_end;
        if (sample->time_ns > series->last_ns && later > 0)
            stretch_add(stretch, sample, (double)series->cycles * (1 + later / during));
    }
}

static const struct series *latest_marks(const struct process *process) {
    const struct series *latest = NULL;
    ARRAY_EACH(series, process->series)
        if (counts_work(series) && (!latest || series->last_ns > latest->last_ns)) latest = series;
    return latest;
}

static void add_marks(struct arena *arena, const struct process *process, stretch_array *stretches) {
    const struct series *latest = latest_marks(process);
    ARRAY_EACH(series, process->series) {
        if (series->source > SERIES_LOAD || series->sample_count < MIN_UNSURE_CYCLES) continue;
        struct stretch *stretch = ARRAY_ADD(arena, *stretches);
        *stretch = (struct stretch){.clock = CLOCK_MARKS, .series = series};
        for (int64_t i = 0; i < series->sample_count; i++)
            stretch_add(stretch, sample_of(process, series, i), (double)sample_of(process, series, i)->cycle);
        if (counts_work(series) && series != latest) add_later_marks(process, stretch, latest);
    }
}

static struct moment moment_of(const struct sample *sample) {
    return (struct moment){sample->time_ns, sample->cpu_ns, sample->launches};
}

static struct moment end_of_work(const struct process *process, const struct series *time) {
    if (process->shutdown_ns)
        return (struct moment){process->shutdown_ns, process->shutdown_cpu_ns, process->shutdown_launches};
    struct moment end =
        time ? moment_of(sample_of(process, time, time->sample_count - 1)) : (struct moment){0};
    ARRAY_EACH(series, process->series)
        if (series->last_launches > end.launches) end.launches = series->last_launches;
    return end;
}

static int64_t reading_of(enum clock clock, struct moment moment) {
    return clock == CLOCK_LAUNCHES ? moment.launches : moment.cpu_ns;
}

static struct stretch timed_stretch(const struct process *process, enum clock clock, struct moment start,
                                    struct moment end) {
    const struct series *time = series_from(process, SERIES_TIME);
    struct stretch stretch = {.clock = clock,
                              .first_reading = (double)reading_of(clock, start),
                              .last_reading = (double)reading_of(clock, end),
                              .start_ns = start.time_ns,
                              .end_ns = end.time_ns};
    for (int64_t i = 0; time && i < time->sample_count && !stretch.closing; i++) {
        const struct sample *sample = sample_of(process, time, i);
        double reading = (double)reading_of(clock, moment_of(sample));
        if (sample->time_ns <= start.time_ns || reading <= stretch.first_reading) continue;
        if (reading < stretch.last_reading) {
            stretch_add(&stretch, sample, reading);
        } else {
            stretch.closing = sample;
            stretch.end_ns = sample->time_ns;
        }
    }
    return stretch;
}

double stretch_reading_at(const struct process *process, const struct stretch *stretch,
                          const struct sample *timed) {
    if (!stretch->series) {
        double reading = (double)reading_of(stretch->clock, moment_of(timed));
        bool is_inside = timed->time_ns > stretch->start_ns && timed->time_ns <= stretch->end_ns &&
                         reading > stretch->first_reading;
        return is_inside ? reading : -1;
    }
    for (size_t i = 1; i < stretch->count; i++) {
        int64_t from_ns = stretch->samples[i - 1]->time_ns, to_ns = stretch->samples[i]->time_ns;
        if (timed->time_ns <= from_ns || timed->time_ns > to_ns) continue;
        double share = (double)(timed->time_ns - from_ns) / (double)(to_ns - from_ns);
        return stretch->readings[i - 1] + share * (stretch->readings[i] - stretch->readings[i - 1]);
    }
    return -1;
}

struct stretch stretch_of_beats(const struct process *process, const struct stretch *launches,
                                const struct series *beats) {
    struct stretch stretch = *launches;
    stretch.count = 0;
    for (int64_t i = 0; i < beats->sample_count; i++) {
        const struct sample *sample = sample_of(process, beats, i);
        if (sample->time_ns > stretch.start_ns && (double)sample->launches > stretch.first_reading &&
            (double)sample->launches < stretch.last_reading)
            stretch_add(&stretch, sample, (double)sample->launches);
    }
    return stretch;
}

/* `from` and `to` are where the clock before it began and ended. */
static bool is_sequel(enum clock clock, struct moment from, struct moment to, struct moment end) {
    double before = (double)(reading_of(clock, to) - reading_of(clock, from)),
           after = (double)(reading_of(clock, end) - reading_of(clock, to));
    return after >= MIN_SEQUEL_SHARE * before || seconds_of(end.time_ns - to.time_ns) >= BRIEF_SECONDS;
}

/* Light work makes too few blocks to be sampled, so some may have begun whenever enough samples follow. */
static int64_t start_of_unseen_work(const struct process *process, const struct series *time,
                                    int64_t end_ns) {
    for (int64_t i = time ? time->sample_count : 0, samples = 0; i-- > 0;) {
        int64_t time_ns = ROW(process->samples, time->first_sample + i)->time_ns;
        if (time_ns <= end_ns && ++samples == MIN_CYCLES) return time_ns;
    }
    return 0;
}

static int64_t start_of_newest_work(const struct process *process, const struct series *time,
                                    int64_t end_ns) {
    int64_t newest = process_is_sampled(process) ? start_of_unseen_work(process, time, end_ns) : 0, site = 0,
            samples = 0;
    ARRAY_EACH(point, process->points) {
        const struct sample *sample = ROW(process->samples, point->sample);
        if (point->site != site) site = point->site, samples = 0;
        if (ROW(process->series, sample->series) != time || sample->time_ns > end_ns) continue;
        int64_t began = ROW(process->sites, site)->first_seen_ns;
        if (++samples >= MIN_CYCLES && began > newest) newest = began;
    }
    return newest;
}

stretch_array clock_stretches(struct arena *arena, const struct process *process, int64_t last_worker_ns) {
    stretch_array stretches = {0};
    add_marks(arena, process, &stretches);
    struct moment end = end_of_work(process, series_from(process, SERIES_TIME)), from = {0}, to = {0};
    const struct series *marks = latest_marks(process);
    bool has_clock = marks;
    if (marks) {
        from = moment_of(sample_of(process, marks, 0));
        to = (struct moment){marks->last_ns, sample_of(process, marks, marks->sample_count - 1)->cpu_ns,
                             marks->last_launches};
    }
    if (end.launches - to.launches >= MIN_CYCLES && is_sequel(CLOCK_LAUNCHES, from, to, end)) {
        struct stretch *launches = ARRAY_ADD(arena, stretches);
        *launches = timed_stretch(process, CLOCK_LAUNCHES, to, end);
        launches->is_sequel = has_clock;
        has_clock = true;
        to = launches->closing ? moment_of(launches->closing) : end;
        from = launches->count ? moment_of(launches->samples[0]) : to;
    }
    if (end.cpu_ns > to.cpu_ns && is_sequel(CLOCK_PROCESSOR, from, to, end)) {
        struct stretch *processor = ARRAY_ADD(arena, stretches);
        *processor = timed_stretch(process, CLOCK_PROCESSOR, to, end);
        processor->is_sequel = has_clock;
        processor->newest_work_ns =
            start_of_newest_work(process, series_from(process, SERIES_TIME), end.time_ns);
        if (last_worker_ns > processor->newest_work_ns) processor->newest_work_ns = last_worker_ns;
    }
    return stretches;
}
