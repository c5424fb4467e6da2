/* Follows a block back in time: where its site began to hold it, another must have given up a smaller one.
 * Short-lived blocks would form such chains by chance, so a chain must last long for its number of sites. */
#include "analysis/measure/relay.h"

#include "analysis/measure/trend.h"
#include "analysis/thresholds.h"
#include "base/identity.h"
#include "base/keys.h"

/* The samples of one series in which a site held one block. */
struct tenure {
    const struct point *first, *last;
    const struct point *vacated; /* NULL if it lasts to the end. */
    uint64_t family;             /* Blocks from different calls are not the same buffer. */
    uint64_t next_alike;         /* Another that was vacated in the same sample. */
    bool is_used;
};

struct finder {
    struct arena *arena;
    const struct process *process;
    ARRAY(struct tenure) tenures;
    struct map first_vacated;
};

static const struct series *series_at(const struct process *process, const struct point *point) {
    return ROW(process->series, ROW(process->samples, point->sample)->series);
}

static int64_t end_of(const struct series *series) { return series->first_sample + series->sample_count; }

/* It may briefly hold two, while one is copied to the other. */
static bool holds_one_growing_block(const struct series *series, const struct point *point,
                                    const struct point *end) {
    int64_t largest = 0;
    for (bool was_empty = true; point < end; was_empty = point++->count <= 0) {
        int64_t samples = (point + 1 < end ? point[1].sample : end_of(series)) - point->sample;
        if (point->count <= 0 || (point->count == 2 && samples <= IN_FLIGHT_MAX_SAMPLES)) continue;
        if (point->count > 1 || point->bytes < largest + was_empty) return false;
        largest = point->bytes;
    }
    return largest >= RELAY_MIN_BYTES;
}

/* A block of one size, seen in one stretch, that was made afresh in about every cycle of it. */
static bool is_scratch(const struct process *process, const struct series *series, const struct site *site,
                       const struct point *first, const struct point *end) {
    const struct point *point = first;
    while (first->count <= 0) point = ++first;
    while (point < end && point->bytes == first->bytes) point++;
    int64_t last = point < end ? point->sample - 1 : end_of(series) - 1;
    for (; point < end; point++)
        if (point->count > 0) return false;
    if (last <= first->sample) return false;
    int64_t span = series->source == SERIES_TIME
                       ? last - first->sample
                       : ROW(process->samples, last)->cycle - ROW(process->samples, first->sample)->cycle;
    return site->allocations > span && site->allocations > RELAY_ALLOCATIONS_PER_SITE;
}

/* The points are those of one site in one series. */
static void add_tenures(struct finder *finder, const struct point *point, const struct point *end) {
    const struct series *series = series_at(finder->process, point);
    if (series->source == SERIES_BEAT || series->source == SERIES_SHUTDOWN ||
        !holds_one_growing_block(series, point, end))
        return;
    struct site site = *ROW(finder->process->sites, point->site);
    if (site.summed_sites || is_scratch(finder->process, series, &site, point, end)) return;
    uint64_t family =
        IDENTITY_WITH(identity_with_text(0, site.call), (uint64_t)site.kind, (uint64_t)site.device);
    for (; point < end; point++) {
        if (point->count != 1) continue;
        const struct point *first = point;
        while (point + 1 < end && point[1].count == 1) point++;
        const struct point *vacated = point + 1 < end ? point + 1 : NULL;
        *ARRAY_ADD(finder->arena, finder->tenures) =
            (struct tenure){.first = first, .last = point, .vacated = vacated, .family = family};
    }
}

static int largest_first(const void *left, const void *right) {
    const struct tenure *a = left, *b = right;
    int order = COMPARE(b->last->bytes, a->last->bytes);
    if (!order) order = COMPARE(b->first->sample, a->first->sample);
    return order ? order : COMPARE(a->first->site, b->first->site);
}

static void index_tenures(struct finder *finder) {
    const struct process *process = finder->process;
    const struct point *point = process->points.items, *end = point + process->points.count;
    for (const struct point *first = point; first < end; first = point) {
        int64_t series_end = end_of(series_at(process, first));
        for (point++; point < end && point->site == first->site && point->sample < series_end;) point++;
        add_tenures(finder, first, point);
    }
    ARRAY_SORT(finder->tenures, largest_first);
    for (size_t link = finder->tenures.count; link; link--) {
        struct tenure *tenure = ROW(finder->tenures, link);
        if (!tenure->vacated) continue;
        uint64_t *first = map_at_key(finder->arena, &finder->first_vacated,
                                     KEY_OF(tenure->family, (uint64_t)tenure->vacated->sample));
        tenure->next_alike = *first;
        *first = link;
    }
}

static struct tenure *vacated_in(const struct finder *finder, const struct tenure *tenure, int64_t sample) {
    uint64_t link = map_get_key(&finder->first_vacated, KEY_OF(tenure->family, (uint64_t)sample));
    for (; link; link = ROW(finder->tenures, link)->next_alike) {
        struct tenure *before = ROW(finder->tenures, link);
        if (!before->is_used && before->last->bytes <= tenure->first->bytes) return before;
    }
    return NULL;
}

/* Samples that catch the handover see the buffer at both sites, or at neither. */
static struct tenure *tenure_before(const struct finder *finder, const struct tenure *tenure) {
    const struct series *series = series_at(finder->process, tenure->first);
    int64_t start = tenure->first->sample;
    struct tenure *before = vacated_in(finder, tenure, start);
    if (!before && start + 1 < end_of(series)) before = vacated_in(finder, tenure, start + 1);
    for (int64_t gap = 1; !before && gap <= IN_FLIGHT_MAX_SAMPLES && start - gap > series->first_sample;
         gap++)
        before = vacated_in(finder, tenure, start - gap);
    return before;
}

static void add_site(struct arena *arena, struct relay *relay, int64_t link) {
    ARRAY_EACH(known, relay->sites)
        if (*known == link) return;
    *ARRAY_ADD(arena, relay->sites) = link;
}

static void follow(struct finder *finder, struct tenure *head, relay_array *relays) {
    struct tenure *chain[TREND_MAX_POINTS];
    size_t length = 0;
    for (struct tenure *tenure = head; tenure && length < COUNT_OF(chain);
         tenure = tenure_before(finder, tenure))
        (chain[length++] = tenure)->is_used = true;
    if (length < 2) return;
    struct relay relay = {0};
    for (size_t i = 0; i < length; i++) add_site(finder->arena, &relay, chain[i]->first->site);
    int64_t end = end_of(series_at(finder->process, head->first));
    int64_t site_count = (int64_t)relay.sites.count, samples = 0, allocations = 0;
    for (size_t i = 0; i < length; i++)
        samples += (chain[i]->vacated ? chain[i]->vacated->sample : end) - chain[i]->first->sample;
    if (site_count < 2 || samples < RELAY_SAMPLES_PER_SITE * site_count) return;

    struct site whole = *ROW(finder->process->sites, head->first->site);
    ARRAY_EACH(link, relay.sites) {
        struct site site = *ROW(finder->process->sites, *link);
        allocations += site.allocations;
        /* It may have moved on once more since the last sample. */
        if (site.count != 1 || site.bytes < head->last->bytes || site.bytes < whole.bytes) continue;
        int64_t holder = *link;
        *link = relay.sites.items[0];
        relay.sites.items[0] = holder;
        whole = site;
    }
    if (allocations >= RELAY_ALLOCATIONS_PER_SITE * site_count) *ARRAY_ADD(finder->arena, *relays) = relay;
}

relay_array relays_find(struct arena *arena, const struct process *process) {
    struct finder finder = {.arena = arena, .process = process};
    relay_array relays = {0};
    if (process->points.count) index_tenures(&finder);
    ARRAY_EACH(tenure, finder.tenures)
        if (!tenure->is_used) follow(&finder, tenure, &relays);
    return relays;
}
