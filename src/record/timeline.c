#include "record/timeline.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "record/nvml.h"

enum { SHORTEST_PERIOD_MS = 10, LONGEST_PERIOD_MS = 700, IDLE_PER_BUSY = 15 };

void timeline_add_figure(struct sample *figures, enum kind kind, unsigned flags, int64_t bytes) {
    if (kind == KIND_HOST) figures->host_bytes += bytes;
    if (site_occupies_card(kind, flags)) figures->gpu_bytes += bytes;
}

static struct sample measure(const struct ledger *ledger) {
    const struct ledger_header *header = ledger->header;
    SCRATCH_ARENA(arena);
    struct sample figures = {.time_ns = (int64_t)now_ns(),
                             .launches = (int64_t)(header->launches % (1ull << 50)),
                             .resident_bytes = -1,
                             .nvml_bytes = -1};
    clockid_t clock;
    struct timespec cpu;
    if (clock_getcpuclockid(ledger->pid, &clock) == 0 && clock_gettime(clock, &cpu) == 0)
        figures.cpu_ns = cpu.tv_sec * (int64_t)SECOND_NS + cpu.tv_nsec;
    char *sizes = file_read(&arena, arena_format(&arena, "/proc/%d/statm", ledger->pid), 128);
    if (sizes && strtol(sizes, &sizes, 10) > 0)
        figures.resident_bytes = strtol(sizes, NULL, 10) * sysconf(_SC_PAGESIZE);
    if (header->uses_cuda) figures.nvml_bytes = nvml_process_bytes(ledger->pid);
    for (int i = 0; i < LEDGER_MAX_DEVICES; i++)
        figures.pool_idle_bytes += (int64_t)(header->devices[i].pool_idle_bytes % (1ull << 48));
    return figures;
}

static void merge_into_next(struct timeline *timeline, size_t index) {
    struct timeline_sample *old = &timeline->samples[index], *next = old + 1;
    struct ledger_change *merged =
        checked(malloc((old->change_count + next->change_count + 1) * sizeof *merged));
    size_t count = 0;
    for (size_t i = 0, j = 0; i < old->change_count || j < next->change_count;) {
        bool old_is_first = j == next->change_count ||
                            (i < old->change_count && old->changes[i].site < next->changes[j].site);
        if (!old_is_first && i < old->change_count && old->changes[i].site == next->changes[j].site) i++;
        merged[count++] = old_is_first ? old->changes[i++] : next->changes[j++];
    }
    free(old->changes);
    free(next->changes);
    next->changes = merged;
    next->change_count = count;
    memmove(old, next, (--timeline->sample_count - index) * sizeof *old);
}

static void thin(struct timeline *timeline) {
    size_t best = 1;
    int64_t best_gap_ns = INT64_MAX;
    for (size_t i = 1; i + 1 < timeline->sample_count; i++) {
        int64_t gap_ns = timeline->samples[i + 1].figures.time_ns - timeline->samples[i - 1].figures.time_ns;
        if (gap_ns >= best_gap_ns) continue;
        best = i;
        best_gap_ns = gap_ns;
    }
    merge_into_next(timeline, best);
}

void timeline_sample(struct timeline *timeline, struct ledger *ledger) {
    ledger_refresh(ledger);
    struct timeline_sample sample = {.figures = measure(ledger)};
    uint32_t site_count = ledger_last(ledger, LEDGER_SITES);
    struct totals *totals = checked(malloc((site_count + 1ul) * sizeof *totals));
    ledger_read_totals(ledger, totals, site_count);
    size_t capacity = 0;
    if (timeline->sample_count) {
        sample.figures.host_bytes = timeline->samples[timeline->sample_count - 1].figures.host_bytes;
        sample.figures.gpu_bytes = timeline->samples[timeline->sample_count - 1].figures.gpu_bytes;
    }
    for (uint32_t id = 1; id <= site_count; id++) {
        struct totals now = totals[id],
                      before = id <= timeline->site_count ? timeline->last[id] : (struct totals){0};
        if (now.bytes != before.bytes)
            timeline_add_figure(&sample.figures, now.kind, now.flags, now.bytes - before.bytes);
        /* A site that keeps nothing matters only if it recurs, as the program's rhythm. */
        bool recurs = now.allocations != before.allocations && before.allocations > 0;
        if (now.count == before.count && now.bytes == before.bytes && !recurs) continue;
        if (sample.change_count == capacity)
            sample.changes =
                checked(realloc(sample.changes, (capacity = capacity * 2 + 16) * sizeof *sample.changes));
        sample.changes[sample.change_count++] =
            (struct ledger_change){id, now.count, now.bytes, (uint64_t)now.allocations};
    }
    /* A site whose kind was overwritten is added to one figure, and taken from another. */
    uint64_t sum = 0;
    if (!ledger_admit(ledger, &sum, sample.figures.host_bytes, sample.figures.gpu_bytes))
        sample.figures.host_bytes = sample.figures.gpu_bytes = 0;
    free(timeline->last);
    timeline->last = totals;
    timeline->site_count = site_count;
    timeline->samples[timeline->sample_count++] = sample;
    if (timeline->sample_count > TIMELINE_SAMPLES) thin(timeline);

    uint64_t end_ns = now_ns(), period_ns = (end_ns - ledger->start_ns) / TIMELINE_SAMPLES;
    uint64_t fair_ns = IDLE_PER_BUSY * (end_ns - (uint64_t)sample.figures.time_ns);
    if (period_ns < fair_ns) period_ns = fair_ns;
    if (period_ns < SHORTEST_PERIOD_MS * MILLISECOND_NS) period_ns = SHORTEST_PERIOD_MS * MILLISECOND_NS;
    if (period_ns > LONGEST_PERIOD_MS * MILLISECOND_NS) period_ns = LONGEST_PERIOD_MS * MILLISECOND_NS;
    timeline->next_ns =
        end_ns + period_ns * 3 / 4 + hash_number(0, end_ns) % (period_ns / 2); /* Uneven, against aliasing. */
}

void timeline_deinit(struct timeline *timeline) {
    for (size_t i = 0; i < timeline->sample_count; i++) free(timeline->samples[i].changes);
    free(timeline->last);
    *timeline = (struct timeline){0};
}
