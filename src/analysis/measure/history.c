#include "analysis/measure/history.h"

#include "analysis/measure/relay.h"

const struct series *series_from(const struct process *process, enum series_source source) {
    ARRAY_EACH(series, process->series)
        if (series->source == source && series->sample_count) return series;
    return NULL;
}

sample_array timed_samples(struct arena *arena, const struct process *process) {
    const struct series *time = series_from(process, SERIES_TIME);
    sample_array samples = {0};
    for (int64_t i = 0; time && i < time->sample_count; i++)
        *ARRAY_ADD(arena, samples) = ROW(process->samples, time->first_sample + i);
    return samples;
}

static void add_own_levels(const struct process *process, const struct site_history *history,
                           const struct sample *const *samples, size_t count, struct level *levels) {
    if (!history->points) return;
    const struct point *next = history->points, *end = next + history->point_count, *now = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i && samples[i]->series != samples[i - 1]->series) next = history->points, now = NULL;
        int64_t link = LINK_TO(process->samples, samples[i]),
                first = ROW(process->series, samples[i]->series)->first_sample;
        for (; next < end && next->sample <= link; next++)
            if (next->sample >= first) now = next;
        if (!now) continue;
        levels[i].count += (double)now->count;
        levels[i].bytes += (double)now->bytes;
        levels[i].allocations += (double)now->allocations;
    }
}

void history_add_levels(const struct process *process, const struct site_history *history,
                        const struct sample *const *samples, size_t count, struct level *levels) {
    add_own_levels(process, history, samples, count, levels);
    ARRAY_EACH(earlier, history->earlier) add_own_levels(process, *earlier, samples, count, levels);
}

uint64_t history_last_allocating_sample(const struct process *process, const struct site_history *history) {
    const struct series *time = series_from(process, SERIES_TIME);
    bool was_seen = false;
    for (size_t i = 0; time && i < history->point_count; i++) {
        const struct point *point = &history->points[i];
        if (ROW(process->series, ROW(process->samples, point->sample)->series) != time) continue;
        if (point->allocations >= history->site->allocations) return (uint64_t)point->sample;
        was_seen = true;
    }
    return was_seen ? (uint64_t)(time->first_sample + time->sample_count - 1) : 0;
}

static void sum_up(const struct process *process, struct site_history *history, bool has_shutdown_sample) {
    const struct site *site = history->site;
    struct amount seen = history->peak = (struct amount){site->count, site->bytes};
    history->at_shutdown = has_shutdown_sample ? (struct amount){0} : seen;
    history->allocations = site->allocations;
    for (size_t i = 0; i < history->point_count; i++) {
        const struct point *point = &history->points[i];
        const struct series *series = ROW(process->series, ROW(process->samples, point->sample)->series);
        struct amount now = {point->count, point->bytes};
        if (series->source == SERIES_BEAT) history->beats = series;
        if (series->source == SERIES_SHUTDOWN) history->at_shutdown = now;
        if (now.count <= 0) continue;
        history->varies |= seen.count > 0 && (now.count != seen.count || now.bytes != seen.bytes);
        seen = now;
        if (now.bytes > history->peak.bytes ||
            (now.bytes == history->peak.bytes && now.count > history->peak.count))
            history->peak = now;
    }
    if (site->flags & SITE_STEADY_SUM) history->varies = false;
}

/* A site that ever held more than the buffer and its copy has a history of its own. */
static bool held_only_buffer(const struct site_history *history) {
    return !history->is_handed_on && !history->earlier.count && history->site->count <= 0 &&
           history->peak.count <= 2;
}

static void join_relays(struct arena *arena, const struct process *process, struct site_history *histories) {
    relay_array relays = relays_find(arena, process);
    ARRAY_EACH(relay, relays) {
        struct site_history *holder = &histories[relay->sites.items[0]];
        for (size_t i = 1; i < relay->sites.count && !holder->is_handed_on; i++) {
            struct site_history *earlier = &histories[relay->sites.items[i]];
            if (!held_only_buffer(earlier)) continue;
            earlier->is_handed_on = true;
            *ARRAY_ADD(arena, holder->earlier) = earlier;
            holder->allocations += earlier->allocations;
            holder->varies = true;
            amount_add(&holder->at_shutdown, earlier->at_shutdown);
        }
    }
}

struct site_history *histories_of(struct arena *arena, const struct process *process) {
    struct site_history *histories = ARENA_NEW(arena, struct site_history, process->sites.count + 1);
    ARRAY_EACH(point, process->points)
        if (!histories[point->site].point_count++) histories[point->site].points = point;
    bool has_shutdown_sample = series_from(process, SERIES_SHUTDOWN);
    ARRAY_EACH(site, process->sites) {
        struct site_history *history = &histories[LINK_TO(process->sites, site)];
        history->site = site;
        sum_up(process, history, has_shutdown_sample);
    }
    join_relays(arena, process, histories);
    return histories;
}
