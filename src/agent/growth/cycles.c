#include "agent/growth/cycles.h"

#include <string.h>

#include "agent/growth/shutdown.h"
#include "agent/os/index.h"
#include "agent/sites/sites.h"

/* NVTX can have thousands of names, which must not crowd out the program's own marks. */
enum { MAX_SERIES_PER_SOURCE = 48, MAX_NAME_BYTES = 96, MAX_CHANGES = 4 << 20 };

/* What threads' counters hold for a site. */
struct pending {
    int32_t count, bytes;
};

static struct lock lock;
static struct index series_by_name;
static unsigned series_per_source[SERIES_SOURCE_COUNT];
static uint32_t shared_series[SERIES_SOURCE_COUNT]; /* For the names beyond the limit. */
static bool has_sampled_shutdown;

/* Both by site. They are apart since few pages of the second are ever written. */
static struct vector last_changes, pendings;

/* "step 17" and "step 18" are one cycle. */
static void normalise(const char *name, bool drop_digits, char *result) {
    size_t length = 0;
    for (; *name && length < MAX_NAME_BYTES - 1; name++)
        if (!drop_digits || *name < '0' || *name > '9') result[length++] = *name;
    while (length && strchr(" _-#:=,.", result[length - 1])) length--;
    result[length] = '\0';
    if (!length) os_put_text(result, "cycle");
}

static uint32_t add_series_locked(enum series_source source, const char *name) {
    struct ledger_series series = {.name = ledger_add_text(name), .source = source, .next_sample = 1};
    return series.name ? ledger_append(LEDGER_SERIES, &series) : 0;
}

static uint32_t add_name_locked(enum series_source source, const char *name, uint64_t key) {
    if (series_per_source[source] < MAX_SERIES_PER_SOURCE) {
        series_per_source[source]++;
        uint32_t id = add_series_locked(source, name);
        if (id) index_put_locked(&series_by_name, key, id);
        return id;
    }
    agent_gap(GAP_MARK_NAMES, name);
    /* What different libraries each leave once would look like growth. */
    if (source != SERIES_LOAD && !shared_series[source])
        STORE(shared_series[source],
              add_series_locked(source, source == SERIES_NVTX ? "other range" : "other mark"));
    return shared_series[source];
}

uint32_t cycles_series(enum series_source source, const char *name) {
    char plain[MAX_NAME_BYTES];
    normalise(name, source != SERIES_LOAD, plain);
    uint64_t key = source + 1;
    for (const char *letter = plain; *letter; letter++) key = (key ^ (uint8_t)*letter) * 0x100000001b3ull;
    uint32_t id = (uint32_t)index_get(&series_by_name, key |= 1ull << 63);
    if (id || (id = LOAD(shared_series[source]))) return id;
    lock_acquire(&lock);
    if (!(id = (uint32_t)index_get(&series_by_name, key))) id = add_name_locked(source, plain, key);
    lock_release(&lock);
    return id;
}

static void mark_changed(uint32_t site) {
    __atomic_fetch_or(&sites_changed[site / 64], 1ull << site % 64, __ATOMIC_RELAXED);
}

/* Most counters are balanced when a cycle ends, and their sites' rows are then not worth a cache miss. */
static void gather_counters(struct pending *pending, uint32_t site_count) {
    for (const struct thread *thread = threads_first(); thread; thread = thread->next) {
        for (uint32_t i = 0; thread->counters && i < LEDGER_COUNTERS; i++) {
            union ledger_counter counter = {LOAD(thread->counters[i].word)};
            uint32_t site = ledger_counter_site(counter, i);
            if ((counter.allocations == counter.frees && !counter.bytes) || site > site_count) continue;
            pending[site].count += counter.allocations - counter.frees;
            pending[site].bytes += counter.bytes;
            mark_changed(site);
            __builtin_prefetch(ledger_site(site));
        }
    }
}

static void log_change(uint32_t id, uint32_t *last_row, struct pending *pending) {
    const struct ledger_site *site = ledger_site(id);
    struct ledger_change change = {id, LOAD(site->count) + pending->count, LOAD(site->bytes) + pending->bytes,
                                   0};
    struct ledger_change last = {0};
    if (*last_row) last = *(struct ledger_change *)ledger_row(LEDGER_CHANGES, *last_row);
    if (pending->count | pending->bytes) {
        *pending = (struct pending){0};
        mark_changed(id); /* For the next sample, in case the counters are balanced by then. */
    }
    if (change.count == last.count && change.bytes == last.bytes) return;
    uint32_t row = ledger_append(LEDGER_CHANGES, &change);
    if (row) *last_row = row;
}

static void log_changes_locked(void) {
    uint32_t site_count = ledger_last(LEDGER_SITES);
    if (!vector_reserve(&last_changes, (site_count + 64) * sizeof(uint32_t)) ||
        !vector_reserve(&pendings, (site_count + 64) * sizeof(struct pending)))
        return;
    gather_counters(pendings.items, site_count);
    for (uint32_t word = 0; word <= site_count / 64; word++) {
        uint64_t bits =
            LOAD(sites_changed[word]) ? __atomic_exchange_n(&sites_changed[word], 0, __ATOMIC_SEQ_CST) : 0;
        for (; bits; bits &= bits - 1) {
            uint32_t id = word * 64 + (uint32_t)__builtin_ctzll(bits);
            log_change(id, (uint32_t *)last_changes.items + id, (struct pending *)pendings.items + id);
        }
    }
}

static void sample_locked(uint32_t series, uint64_t cycle) {
    log_changes_locked();
    ledger_append(LEDGER_SAMPLES,
                  &(struct ledger_sample){series, ledger_last(LEDGER_CHANGES), cycle, ledger_now()});
}

void cycles_count(uint32_t id) {
    if (!id || id > ledger_last(LEDGER_SERIES) || shutdown_is_exiting()) return;
    struct ledger_series *series = ledger_row(LEDGER_SERIES, id);
    series->last_ns = os_now_ns();
    series->last_launches = ledger->launches;
    if (ADD(series->cycles, 1) < LOAD(series->next_sample)) return;
    lock_acquire(&lock);
    uint64_t cycle = LOAD(series->cycles);
    if (cycle >= series->next_sample) {
        STORE(series->next_sample, ledger_next_sample(cycle));
        if (ledger_last(LEDGER_CHANGES) < MAX_CHANGES)
            sample_locked(id, cycle);
        else
            agent_gap(GAP_HISTORY_FULL, NULL);
    }
    lock_release(&lock);
}

bool cycles_sample_shutdown(void) {
    /* A thread that a signal handler has suspended for good must not keep the program from ending. */
    if (__atomic_exchange_n(&has_sampled_shutdown, true, __ATOMIC_ACQ_REL) || lock_is_stuck(&lock))
        return false;
    uint32_t id = cycles_series(SERIES_SHUTDOWN, "shutdown");
    if (!id) return false;
    struct ledger_series *series = ledger_row(LEDGER_SERIES, id);
    series->last_ns = os_now_ns();
    series->last_launches = ledger->launches;
    lock_acquire(&lock);
    sample_locked(id, 1);
    STORE(series->cycles, 1);
    lock_release(&lock);
    return true;
}

void cycles_reset_in_child(void) {
    lock = (struct lock){0};
    cycles_forget();
}

void cycles_forget(void) {
    lock_acquire(&lock);
    has_sampled_shutdown = false;
    index_free(&series_by_name);
    memset(series_per_source, 0, sizeof series_per_source);
    memset(shared_series, 0, sizeof shared_series);
    vector_free(&last_changes);
    vector_free(&pendings);
    lock_release(&lock);
}
