#include "record/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "record/nvml.h"

enum {
    SHORTEST_PERIOD_MS = 10,
    LONGEST_PERIOD_MS = 700,
    PERIODS_PER_RUN = 48,
    /* The command rests so much longer than a sample took; less while the program is hard at work. */
    IDLE_PER_BUSY = 15,
    EARLY_IDLE_PER_BUSY = 5,
    /* A short loop after a long start or a long wait would fall between two periods. */
    EARLY_AFTER_ONE_PART_IN = 16,
    MANY_DESCRIPTORS = 64,
    /* Asking what a fork has copied walks all of its pages. One that ends or calls exec sooner isn't worth
       it. */
    BRIEF_FORK_MS = 250
};

void timeline_add_figure(struct sample *figures, enum kind kind, unsigned flags, int64_t bytes) {
    if (kind == KIND_HOST) figures->host_bytes += bytes;
    if (site_occupies_card(kind, flags)) figures->gpu_bytes += bytes;
}

static int64_t cpu_ns_of(const struct ledger *ledger) {
    clockid_t clock;
    struct timespec cpu;
    if (clock_getcpuclockid(ledger->pid, &clock) != 0 || clock_gettime(clock, &cpu) != 0) return 0;
    return (int64_t)ledger_own_cpu_ns(ledger->header,
                                      (uint64_t)cpu.tv_sec * SECOND_NS + (uint64_t)cpu.tv_nsec);
}

static int64_t launches_of(const struct ledger *ledger) {
    return (int64_t)(ledger->header->launches % (1ull << 50));
}

bool timeline_is_due(const struct timeline *timeline, const struct ledger *ledger) {
    uint64_t time_ns = now_ns();
    if (time_ns >= timeline->next_ns) return true;
    if (time_ns < timeline->early_ns) return false;
    const struct sample *last = &timeline->samples[timeline->sample_count - 1].figures;
    return launches_of(ledger) > last->launches + last->launches / EARLY_AFTER_ONE_PART_IN ||
           cpu_ns_of(ledger) > last->cpu_ns + last->cpu_ns / EARLY_AFTER_ONE_PART_IN;
}

/* Reading every link is slow, so it is done each time that their number has grown by a quarter. */
static void name_descriptors(struct timeline *timeline, int pid, int64_t count) {
    if (count < MANY_DESCRIPTORS || 4 * count < 5 * timeline->descriptors_when_named) return;
    struct commonest_file file = descriptors_commonest(pid);
    if (file.count) timeline->commonest_file = file;
    timeline->descriptors_when_named = count;
}

static struct sample measure(struct timeline *timeline, const struct ledger *ledger) {
    const struct ledger_header *header = ledger->header;
    SCRATCH_ARENA(arena);
    struct sample figures = {.time_ns = (int64_t)now_ns(),
                             .cpu_ns = cpu_ns_of(ledger),
                             .launches = launches_of(ledger),
                             .resident_bytes = -1,
                             .nvml_bytes = -1};
    char *sizes = file_read(&arena, arena_format(&arena, "/proc/%d/statm", ledger->pid), 128);
    if (sizes && strtol(sizes, &sizes, 10) > 0) {
        figures.resident_bytes = strtol(sizes, &sizes, 10) * sysconf(_SC_PAGESIZE);
        figures.file_bytes = strtol(sizes, NULL, 10) * sysconf(_SC_PAGESIZE);
    }
    if (ledger->is_fork && now_ns() - ledger->start_ns > BRIEF_FORK_MS * MILLISECOND_NS)
        figures.copied_bytes = copied_pages_bytes(&timeline->copied, ledger->pid);
    name_descriptors(timeline, ledger->pid, figures.descriptors = descriptors_count(ledger->pid));
    if (header->uses_cuda) figures.nvml_bytes = nvml_process_bytes(ledger->pid, &timeline->nvml_asked_ns);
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

static double share(int64_t from, int64_t to, int64_t whole) {
    return whole > 0 ? (double)(to - from) / (double)whole : 0;
}

/* Time, processor time and launches count alike, so that a long wait does not crowd out the work. */
static double distance(const struct timeline *timeline, const struct sample *from, const struct sample *to) {
    const struct sample *first = &timeline->samples[0].figures,
                        *last = &timeline->samples[timeline->sample_count - 1].figures;
    return share(from->time_ns, to->time_ns, last->time_ns - first->time_ns) +
           share(from->cpu_ns, to->cpu_ns, last->cpu_ns) +
           share(from->launches, to->launches, last->launches);
}

static void thin(struct timeline *timeline) {
    size_t best = 1;
    double best_gap = INFINITY;
    for (size_t i = 1; i + 1 < timeline->sample_count; i++) {
        double gap = distance(timeline, &timeline->samples[i - 1].figures, &timeline->samples[i + 1].figures);
        if (gap >= best_gap) continue;
        best = i;
        best_gap = gap;
    }
    merge_into_next(timeline, best);
}

void timeline_sample(struct timeline *timeline, struct ledger *ledger) {
    ledger_refresh(ledger);
    struct timeline_sample sample = {.figures = measure(timeline, ledger),
                                     .earlier = ledger->header->attachment.earlier};
    uint32_t site_count = ledger_last(ledger, LEDGER_SITES);
    struct totals *totals = checked(malloc((site_count + 1ul) * sizeof *totals));
    ledger_read_totals(ledger, totals, site_count);
    sample.figures.nvml_is_current =
        !__atomic_load_n(&ledger->header->requests_under_way, __ATOMIC_ACQUIRE) &&
        __atomic_load_n(&ledger->header->last_request_ns, __ATOMIC_ACQUIRE) < timeline->nvml_asked_ns;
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
        timeline->changes += now.count != before.count || now.bytes != before.bytes;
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

    uint64_t end_ns = now_ns(), period_ns = (end_ns - ledger->start_ns) / PERIODS_PER_RUN;
    uint64_t busy_ns = end_ns - (uint64_t)sample.figures.time_ns, fair_ns = IDLE_PER_BUSY * busy_ns;
    timeline->early_ns = end_ns + EARLY_IDLE_PER_BUSY * busy_ns + SHORTEST_PERIOD_MS * MILLISECOND_NS;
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
