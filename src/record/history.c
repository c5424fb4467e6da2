#include "record/history.h"

#include "base/files.h"

/* The agent makes far fewer than MAX_SERIES, and each costs a pass over the samples. A site with fewer than
 * MIN_BEATS shows no rhythm. */
enum { KEPT_SAMPLES = 48, MAX_SERIES = 1024, MIN_BEATS = 4 };

/* A site's totals so far in one series. */
struct level {
    int64_t count, bytes, allocations;
};

struct builder {
    struct process *process;
    const struct history_input *input;
    struct arena *arena, *scratch;
    const uint32_t *rows;
    struct level *of_site;          /* By the ledger's site. */
    struct level *of_row, *written; /* By the capture's site: now, and at its last point. */
    ARRAY(struct point) points;
};

int64_t history_time(const struct history_input *input, uint64_t clock_ns) {
    return clock_ns > input->origin_ns ? (int64_t)((clock_ns - input->origin_ns) % (1ull << 56)) : 0;
}

static int64_t figure(uint64_t value) { return (int64_t)(value % (1ull << 56)); }

static uint32_t row_of(const struct builder *builder, uint32_t site) {
    if (site && site <= builder->input->site_count) return builder->rows[site];
    ledger_row(builder->input->ledger, LEDGER_SITES, site); /* It is new, or else this notes the damage. */
    return 0;
}

static struct series *add_series(struct builder *builder, const char *name, enum series_source source) {
    struct series *series = ARRAY_ADD(builder->arena, builder->process->series);
    *series = (struct series){.name = arena_copy(builder->arena, name), .source = source};
    return series;
}

static void clear_levels(struct builder *builder) {
    size_t row_count = builder->process->sites.count + 1;
    memset(builder->of_site, 0, (builder->input->site_count + 1ul) * sizeof *builder->of_site);
    memset(builder->of_row, 0, row_count * sizeof *builder->of_row);
    memset(builder->written, 0, row_count * sizeof *builder->written);
}

static struct sample *add_sample(struct builder *builder, struct sample figures) {
    struct process *process = builder->process;
    struct series *series = ROW(process->series, process->series.count);
    struct sample *sample = ARRAY_ADD(builder->arena, process->samples);
    *sample = figures;
    sample->series = (int64_t)process->series.count;
    sample->time_ns = history_time(builder->input, (uint64_t)figures.time_ns);
    if (!series->sample_count++) series->first_sample = (int64_t)process->samples.count;
    return sample;
}

static struct level level_of(struct ledger_change change) {
    return (struct level){change.count % (INT64_C(1) << 36), change.bytes % (INT64_C(1) << 50),
                          (int64_t)(change.allocations % (1ull << 36))};
}

static void apply_change(struct builder *builder, struct ledger_change change) {
    uint32_t row = row_of(builder, change.site);
    if (!row) return;
    struct level now = level_of(change), *before = &builder->of_site[change.site],
                 *sum = &builder->of_row[row];
    /* A damaged ledger can make these overflow. */
    __builtin_add_overflow(sum->count, now.count - before->count, &sum->count);
    __builtin_add_overflow(sum->bytes, now.bytes - before->bytes, &sum->bytes);
    __builtin_add_overflow(sum->allocations, now.allocations - before->allocations, &sum->allocations);
    *before = now;
}

static void add_point(struct builder *builder, uint32_t row, struct level level) {
    const int64_t limit = INT64_C(1) << 50;
    *ARRAY_ADD(builder->scratch, builder->points) =
        (struct point){.site = row,
                       .sample = (int64_t)builder->process->samples.count,
                       .count = level.count % limit,
                       .bytes = level.bytes % limit,
                       .allocations = level.allocations % limit};
}

static void add_changed_points(struct builder *builder) {
    for (uint32_t row = 1; row <= builder->process->sites.count; row++)
        if (memcmp(&builder->of_row[row], &builder->written[row], sizeof(struct level)) != 0)
            add_point(builder, row, builder->written[row] = builder->of_row[row]);
}

/* Keeps about one sample in each equal part of the series, and its last. */
static bool is_kept(uint64_t cycle, uint64_t last_cycle, uint64_t *next_part) {
    uint64_t part = cycle * KEPT_SAMPLES / (last_cycle + 1);
    if (part < *next_part && cycle != last_cycle) return false;
    *next_part = part + 1;
    return true;
}

static void replay_series(struct builder *builder, uint32_t id) {
    const struct ledger *ledger = builder->input->ledger;
    struct ledger_series logged;
    const char *name =
        LEDGER_READ(ledger, LEDGER_SERIES, id, &logged) ? ledger_text(ledger, logged.name) : NULL;
    if (!name || (logged.cycles < 2 && logged.source != SERIES_SHUTDOWN)) return;
    if (logged.source >= SERIES_BEAT && logged.source != SERIES_SHUTDOWN) {
        ledger_note_damage(ledger, "a series of cycles was overwritten");
        return;
    }
    struct series *series = add_series(builder, name, logged.source);
    series->cycles = figure(logged.cycles);
    series->last_ns = history_time(builder->input, logged.last_ns);
    series->last_launches = figure(logged.last_launches);
    clear_levels(builder);

    uint32_t sample_count = ledger_last(ledger, LEDGER_SAMPLES),
             change_count = ledger_last(ledger, LEDGER_CHANGES), replayed = 0;
    uint64_t last_cycle = 0, next_part = 0;
    for (uint32_t i = 1; i <= sample_count; i++) {
        struct ledger_sample sample;
        if (LEDGER_READ(ledger, LEDGER_SAMPLES, i, &sample) && sample.series == id)
            last_cycle = (uint64_t)figure(sample.cycle);
    }
    for (uint32_t i = 1; i <= sample_count && series->sample_count < 2L * KEPT_SAMPLES; i++) {
        struct ledger_sample sample;
        if (!LEDGER_READ(ledger, LEDGER_SAMPLES, i, &sample) || sample.series != id ||
            sample.changes_end > change_count || !is_kept(sample.cycle, last_cycle, &next_part))
            continue;
        add_sample(builder, (struct sample){.cycle = figure(sample.cycle),
                                            .time_ns = (int64_t)sample.moment.time_ns,
                                            .cpu_ns = figure(sample.moment.cpu_ns),
                                            .launches = figure(sample.moment.launches)});
        for (struct ledger_change change; replayed < sample.changes_end;)
            if (LEDGER_READ(ledger, LEDGER_CHANGES, ++replayed, &change)) apply_change(builder, change);
        add_changed_points(builder);
    }
}

static int by_site_then_time(const void *left, const void *right) {
    const struct ledger_beat *a = left, *b = right;
    return a->totals.site != b->totals.site ? COMPARE(a->totals.site, b->totals.site)
                                            : COMPARE(a->totals.allocations, b->totals.allocations);
}

static void add_beats_of_site(struct builder *builder, const struct ledger_beat *first,
                              const struct ledger_beat *last) {
    struct series *series = add_series(builder, "iteration", SERIES_BEAT);
    series->cycles = builder->input->totals[last->totals.site].allocations;
    series->last_ns = history_time(builder->input, last->time_ns);
    series->last_launches = figure(last->launches);
    uint64_t next_part = 0;
    for (const struct ledger_beat *beat = first; beat <= last && series->sample_count < 2L * KEPT_SAMPLES;
         beat++) {
        if (!is_kept(beat->totals.allocations, (uint64_t)figure(last->totals.allocations), &next_part))
            continue;
        add_sample(builder, (struct sample){.cycle = figure(beat->totals.allocations),
                                            .time_ns = (int64_t)beat->time_ns,
                                            .launches = figure(beat->launches)});
        add_point(builder, builder->rows[beat->totals.site], level_of(beat->totals));
    }
}

static void add_beats(struct builder *builder) {
    ARRAY(struct ledger_beat) beats = {0};
    for (uint32_t i = 1, last = ledger_last(builder->input->ledger, LEDGER_BEATS); i <= last; i++) {
        struct ledger_beat beat;
        if (LEDGER_READ(builder->input->ledger, LEDGER_BEATS, i, &beat) && row_of(builder, beat.totals.site))
            *ARRAY_ADD(builder->scratch, beats) = beat;
    }
    ARRAY_SORT(beats, by_site_then_time);
    for (size_t first = 0, end; first < beats.count; first = end) {
        for (end = first;
             end < beats.count && beats.items[end].totals.site == beats.items[first].totals.site;)
            end++;
        if (end - first >= MIN_BEATS) add_beats_of_site(builder, &beats.items[first], &beats.items[end - 1]);
    }
}

static void add_timeline(struct builder *builder) {
    const struct timeline *timeline = builder->input->timeline;
    if (!timeline || !timeline->sample_count) return;
    struct series *series = add_series(builder, "second", SERIES_TIME);
    clear_levels(builder);
    for (const struct timeline_sample *taken = timeline->samples;
         taken < timeline->samples + timeline->sample_count; taken++) {
        const struct sample *sample = add_sample(builder, taken->figures);
        for (size_t i = 0; i < taken->change_count; i++) apply_change(builder, taken->changes[i]);
        add_changed_points(builder);
        series->last_ns = sample->time_ns;
        series->last_launches = sample->launches;
    }
}

/* A counting sort, which keeps each site's points in order. */
static void store_points(struct builder *builder) {
    struct process *process = builder->process;
    size_t *starts = ARENA_NEW(builder->scratch, size_t, process->sites.count + 2);
    process->points.items = ARENA_NEW(builder->arena, struct point, builder->points.count);
    process->points.count = process->points.capacity = builder->points.count;
    ARRAY_EACH(point, builder->points) starts[point->site + 1]++;
    for (size_t link = 1; link <= process->sites.count; link++) starts[link + 1] += starts[link];
    ARRAY_EACH(point, builder->points) process->points.items[starts[point->site]++] = *point;
}

void history_build(struct process *process, const struct history_input *input, const uint32_t *rows,
                   struct arena *arena) {
    SCRATCH_ARENA(scratch);
    struct builder builder = {.process = process,
                              .input = input,
                              .arena = arena,
                              .scratch = &scratch,
                              .rows = rows,
                              .of_site = ARENA_NEW(&scratch, struct level, input->site_count + 1ul),
                              .of_row = ARENA_NEW(&scratch, struct level, process->sites.count + 1),
                              .written = ARENA_NEW(&scratch, struct level, process->sites.count + 1)};
    uint32_t series_count = ledger_last(input->ledger, LEDGER_SERIES);
    for (uint32_t id = 1; id <= series_count && id <= MAX_SERIES; id++) replay_series(&builder, id);
    add_beats(&builder);
    add_timeline(&builder);
    store_points(&builder);
}
