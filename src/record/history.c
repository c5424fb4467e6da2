#include "record/history.h"

#include "analysis/relay.h"
#include "base/files.h"

/* The agent makes far fewer series, and each costs a pass over the samples. */
enum { KEPT_SAMPLES = 48, MAX_SERIES = 1024 };

struct builder {
    struct process *process;
    const struct history_input *input;
    struct arena *arena, *scratch;
    bool *was_large; /* By site. */
};

int64_t history_time(const struct history_input *input, uint64_t clock_ns) {
    return clock_ns > input->origin_ns ? (int64_t)((clock_ns - input->origin_ns) % (1ull << 56)) : 0;
}

static int64_t figure(uint64_t value) { return (int64_t)(value % (1ull << 56)); }

static bool has_history(const struct builder *builder, uint32_t site) {
    if (site && site <= builder->input->site_count) return builder->input->totals[site].allocations > 1;
    ledger_row(builder->input->ledger, LEDGER_SITES, site); /* It is new, or else this notes the damage. */
    return false;
}

/* A site that allocated once has no trend of its own, but may be one stage of a relay. */
static bool deserves_point(struct builder *builder, struct ledger_change change) {
    if (has_history(builder, change.site)) return true;
    if (!change.site || change.site > builder->input->site_count) return false;
    if (change.bytes >= RELAY_MIN_BYTES) builder->was_large[change.site] = true;
    return builder->was_large[change.site];
}

static struct series *add_series(struct builder *builder, const char *name, enum series_source source) {
    struct series *series = ARRAY_ADD(builder->arena, builder->process->series);
    *series = (struct series){.name = arena_copy(builder->arena, name), .source = source};
    return series;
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

static void add_point(struct builder *builder, struct ledger_change change) {
    *ARRAY_ADD(builder->scratch, builder->process->points) =
        (struct point){change.site, (int64_t)builder->process->samples.count, change.count % (1ll << 40),
                       change.bytes % (1ll << 50), figure(change.allocations)};
}

/* Keeps about one sample in each equal part of the series, and its last. */
static bool is_kept(uint64_t cycle, uint64_t last_cycle, uint64_t *next_part) {
    uint64_t part = cycle * KEPT_SAMPLES / (last_cycle + 1);
    if (part < *next_part && cycle != last_cycle) return false;
    *next_part = part + 1;
    return true;
}

/* A site's last point, and the series that it is in. */
struct emitted {
    int64_t count, bytes;
    uint32_t series, seen_in_sample;
};

static void replay_series(struct builder *builder, uint32_t id, struct emitted *emitted) {
    const struct ledger *ledger = builder->input->ledger;
    struct ledger_series logged;
    const char *name =
        LEDGER_READ(ledger, LEDGER_SERIES, id, &logged) ? ledger_text(ledger, logged.name) : NULL;
    if (!name || logged.cycles < 2) return;
    if (logged.source >= SERIES_BEAT) {
        ledger_note_damage(ledger, "a series of cycles was overwritten");
        return;
    }
    struct series *series = add_series(builder, name, logged.source);
    series->cycles = figure(logged.cycles);
    series->last_ns = history_time(builder->input, logged.last_ns);
    series->last_launches = figure(logged.last_launches);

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
        /* Backwards, so that a site's last change is the one that counts. */
        for (uint32_t at = sample.changes_end; at > replayed; at--) {
            struct ledger_change change;
            if (!LEDGER_READ(ledger, LEDGER_CHANGES, at, &change) || !deserves_point(builder, change) ||
                emitted[change.site].seen_in_sample == i)
                continue;
            struct emitted last =
                emitted[change.site].series == id ? emitted[change.site] : (struct emitted){0};
            if (last.count != change.count || last.bytes != change.bytes) add_point(builder, change);
            emitted[change.site] = (struct emitted){change.count, change.bytes, id, i};
        }
        if (sample.changes_end > replayed) replayed = sample.changes_end;
    }
}

static int by_site_then_time(const void *left, const void *right) {
    const struct ledger_beat *a = left, *b = right;
    return a->totals.site != b->totals.site ? COMPARE(a->totals.site, b->totals.site)
                                            : COMPARE(a->totals.allocations, b->totals.allocations);
}

static void add_beats(struct builder *builder) {
    ARRAY(struct ledger_beat) beats = {0};
    for (uint32_t i = 1, last = ledger_last(builder->input->ledger, LEDGER_BEATS); i <= last; i++) {
        struct ledger_beat beat;
        if (LEDGER_READ(builder->input->ledger, LEDGER_BEATS, i, &beat) &&
            has_history(builder, beat.totals.site))
            *ARRAY_ADD(builder->scratch, beats) = beat;
    }
    ARRAY_SORT(beats, by_site_then_time);
    for (size_t first = 0, end; first < beats.count; first = end) {
        for (end = first;
             end < beats.count && beats.items[end].totals.site == beats.items[first].totals.site;)
            end++;
        if (end - first < TREND_MIN_CYCLES - 1) continue;
        const struct ledger_beat *last = &beats.items[end - 1];
        struct series *series = add_series(builder, "iteration", SERIES_BEAT);
        series->cycles = builder->input->totals[last->totals.site].allocations;
        series->last_ns = history_time(builder->input, last->time_ns);
        series->last_launches = figure(last->launches);
        uint64_t next_part = 0;
        for (const struct ledger_beat *beat = &beats.items[first];
             beat <= last && series->sample_count < 2L * KEPT_SAMPLES; beat++) {
            if (!is_kept(beat->totals.allocations, (uint64_t)figure(last->totals.allocations), &next_part))
                continue;
            add_sample(builder, (struct sample){.cycle = figure(beat->totals.allocations),
                                                .time_ns = (int64_t)beat->time_ns,
                                                .launches = figure(beat->launches)});
            add_point(builder, beat->totals);
        }
    }
}

/* NVIDIA's threads tick on their own, and an interpreter or an allocator refills only every so many turns. */
static bool is_programs_beat(const struct ledger *ledger, uint32_t id) {
    struct ledger_site site;
    struct ledger_module module;
    return ledger_read_site(ledger, id, &site) && site.kind != KIND_MMAP &&
           LEDGER_READ(ledger, LEDGER_MODULES, ledger_module_of(ledger, site.stack), &module) &&
           module.maker == MAKER_OTHER;
}

/* The program's rhythm is the rate that most of its constantly busy sites share; in a tie, the slowest. */
static uint32_t find_beat_site(struct builder *builder) {
    const struct history_input *input = builder->input;
    const struct timeline *timeline = input->timeline;
    size_t first = timeline->sample_count / 2;
    uint8_t *busy_samples = ARENA_NEW(builder->scratch, uint8_t, input->site_count + 1);
    for (size_t i = first; i < timeline->sample_count; i++)
        for (size_t j = 0; j < timeline->samples[i].change_count; j++)
            if (has_history(builder, timeline->samples[i].changes[j].site))
                busy_samples[timeline->samples[i].changes[j].site]++;
    struct map votes = {0};
    uint32_t best = 0;
    uint64_t best_votes = 0;
    for (uint32_t id = 1; id <= input->site_count; id++) {
        int64_t allocations = input->totals[id].allocations;
        if (busy_samples[id] < 4 || busy_samples[id] * 3ul < timeline->sample_count - first ||
            allocations < TREND_MIN_CYCLES || !is_programs_beat(input->ledger, id))
            continue;
        uint64_t count = ++*map_at(builder->scratch, &votes, (uint64_t)allocations);
        if (count < best_votes || (count == best_votes && allocations >= input->totals[best].allocations))
            continue;
        best = id;
        best_votes = count;
    }
    return best;
}

static void add_timeline(struct builder *builder) {
    const struct timeline *timeline = builder->input->timeline;
    if (!timeline || !timeline->sample_count) return;
    uint32_t beat_site = find_beat_site(builder);
    struct series *series = add_series(builder, "second", SERIES_TIME);
    series->cycles = beat_site ? builder->input->totals[beat_site].allocations : 0;
    int64_t beats = 0;
    for (const struct timeline_sample *taken = timeline->samples;
         taken < timeline->samples + timeline->sample_count; taken++) {
        struct sample *sample = add_sample(builder, taken->figures);
        for (size_t i = 0; i < taken->change_count; i++) {
            struct ledger_change change = taken->changes[i];
            if (change.site > builder->input->site_count) continue;
            if (change.site == beat_site) beats = figure(change.allocations);
            if (!builder->input->first_seen_ns[change.site])
                builder->input->first_seen_ns[change.site] = sample->time_ns;
            if (deserves_point(builder, change)) add_point(builder, change);
        }
        sample->cycle = beats;
        series->last_ns = sample->time_ns;
        series->last_launches = sample->launches;
    }
}

/* A counting sort, which keeps each site's points in order. */
static void sort_points(struct builder *builder) {
    struct process *process = builder->process;
    uint32_t *starts = ARENA_NEW(builder->scratch, uint32_t, builder->input->site_count + 2);
    struct point *sorted = ARENA_NEW(builder->scratch, struct point, process->points.count);
    ARRAY_EACH(point, process->points) starts[point->site + 1]++;
    for (uint32_t id = 1; id <= builder->input->site_count; id++) starts[id + 1] += starts[id];
    ARRAY_EACH(point, process->points) sorted[starts[point->site]++] = *point;
    process->points.items = sorted;
    process->points.capacity = process->points.count;
}

void history_build(struct process *process, const struct history_input *input, struct arena *arena,
                   struct arena *scratch) {
    struct builder builder = {process, input, arena, scratch,
                              ARENA_NEW(scratch, bool, input->site_count + 1)};
    uint32_t series_count = ledger_last(input->ledger, LEDGER_SERIES);
    struct emitted *emitted = series_count ? ARENA_NEW(scratch, struct emitted, input->site_count + 1) : NULL;
    for (uint32_t id = 1; id <= series_count && id <= MAX_SERIES; id++) replay_series(&builder, id, emitted);
    add_beats(&builder);
    add_timeline(&builder);
    sort_points(&builder);
}
