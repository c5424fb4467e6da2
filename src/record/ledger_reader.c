#include "record/ledger_reader.h"

bool ledger_note_damage(const struct ledger *ledger, const char *what) {
    if (!*ledger->damage) *ledger->damage = what;
    return false;
}

bool ledger_header_is_sound(const struct ledger *ledger) {
    const struct ledger_header *header = ledger->header;
    bool is_sound = header->magic == LEDGER_MAGIC && header->pid == ledger->pid &&
                    header->start_ns == ledger->start_ns && header->used_bytes >= sizeof *header &&
                    header->used_bytes <= LEDGER_MAX_BYTES && header->ending <= END_EXEC &&
                    header->snapshot_step <= SNAPSHOT_FAILED && !((uint64_t)header->gaps >> GAP_COUNT) &&
                    (header->is_fork | header->uses_cuda | header->scan_is_final | header->takes_signal) <= 1;
    return is_sound || ledger_note_damage(ledger, "its header was overwritten");
}

static bool lies_within(size_t start, size_t size_bytes, size_t end) {
    return start >= sizeof(struct ledger_header) && start < end && size_bytes <= end - start;
}

const void *ledger_bytes(const struct ledger *ledger, ledger_ref ref, size_t size_bytes) {
    size_t start = (size_t)ref * 8;
    if (lies_within(start, size_bytes, ledger->size_bytes)) return (const char *)ledger->header + start;
    if (ref &&
        !lies_within(start, size_bytes, __atomic_load_n(&ledger->header->used_bytes, __ATOMIC_ACQUIRE)))
        ledger_note_damage(ledger, "a reference points outside it");
    return NULL;
}

const char *ledger_text(const struct ledger *ledger, ledger_ref ref) {
    const char *text = ledger_bytes(ledger, ref, 1);
    if (!text) return NULL;
    size_t room_bytes = ledger->size_bytes - (size_t)ref * 8;
    if (memchr(text, '\0', room_bytes < LEDGER_LONGEST_TEXT_BYTES ? room_bytes : LEDGER_LONGEST_TEXT_BYTES))
        return text;
    if (room_bytes >= LEDGER_LONGEST_TEXT_BYTES || ledger->header->used_bytes <= ledger->size_bytes)
        ledger_note_damage(ledger, "a text has no end");
    return NULL;
}

/* For a chunk that the table's last row calls for. */
static const char *chunk_at(const struct ledger *ledger, enum ledger_table_id table, unsigned chunk) {
    ledger_ref ref = chunk < LEDGER_CHUNKS
                         ? __atomic_load_n(&ledger->header->tables[table].chunks[chunk], __ATOMIC_RELAXED)
                         : 0;
    if (!ref) return ledger_note_damage(ledger, "part of a table is missing"), NULL;
    return ledger_bytes(ledger, ref, ((size_t)LEDGER_FIRST_CHUNK_ROWS << chunk) * ledger_row_bytes(table));
}

uint32_t ledger_last(const struct ledger *ledger, enum ledger_table_id table) {
    uint32_t last = __atomic_load_n(&ledger->header->tables[table].last, __ATOMIC_ACQUIRE);
    unsigned chunks = 0;
    while (last && chunks <= ledger_chunk_of(last) && chunk_at(ledger, table, chunks)) chunks++;
    uint32_t mapped = LEDGER_FIRST_CHUNK_ROWS * ((1u << chunks) - 1);
    return last < mapped ? last : mapped - (mapped > 0);
}

const void *ledger_row(const struct ledger *ledger, enum ledger_table_id table, uint32_t id) {
    if (!id) return NULL;
    if (id > __atomic_load_n(&ledger->header->tables[table].last, __ATOMIC_ACQUIRE))
        return ledger_note_damage(ledger, "a row refers to one that does not exist"), NULL;
    unsigned chunk = ledger_chunk_of(id);
    const char *rows = chunk_at(ledger, table, chunk);
    return rows ? rows + ledger_row_in_chunk(id, chunk) * ledger_row_bytes(table) : NULL;
}

static bool site_is_sound(const struct ledger *ledger, const struct ledger_site *site) {
    return (site->kind < KIND_COUNT && !(site->flags & ~SITE_AGENTS_FLAGS) && site->call) ||
           ledger_note_damage(ledger, "a site was overwritten");
}

bool ledger_read_site(const struct ledger *ledger, uint32_t id, struct ledger_site *site) {
    return LEDGER_READ(ledger, LEDGER_SITES, id, site) && site_is_sound(ledger, site);
}

bool ledger_read_node(const struct ledger *ledger, uint32_t id, struct ledger_node *node) {
    /* An agent that is out of space has a gap, and frames that it could not record. */
    return LEDGER_READ(ledger, LEDGER_NODES, id, node) &&
           ((node->parent < id && (node->frame || ledger->header->gaps)) ||
            ledger_note_damage(ledger, "a stack was overwritten"));
}

static void add_counters(const struct ledger *ledger, const union ledger_counter *counters,
                         struct totals *totals, uint32_t site_count) {
    for (uint32_t i = 0; i < LEDGER_COUNTERS; i++) {
        union ledger_counter counter = {__atomic_load_n(&counters[i].word, __ATOMIC_RELAXED)};
        uint32_t site = ledger_counter_site(counter, i);
        if (!counter.word || !site) continue;
        if (site > site_count) {
            ledger_row(ledger, LEDGER_SITES, site); /* It is new, or else this notes the damage. */
            continue;
        }
        totals[site].count += counter.allocations - counter.frees;
        totals[site].bytes += counter.bytes;
        totals[site].allocations += counter.allocations;
    }
}

void ledger_read_totals(const struct ledger *ledger, struct totals *totals, uint32_t site_count) {
    const struct ledger_site *row = NULL;
    uint64_t sum = 0;
    for (uint32_t id = 1; id <= site_count; id++) {
        /* This runs often, over up to millions of rows, so a chunk's bounds are checked once. */
        row = row && ledger_row_in_chunk(id, ledger_chunk_of(id)) ? row + 1
                                                                  : ledger_row(ledger, LEDGER_SITES, id);
        struct ledger_site site = {0};
        if (row)
            site = (struct ledger_site){.call = __atomic_load_n(&row->call, __ATOMIC_RELAXED),
                                        .kind = __atomic_load_n(&row->kind, __ATOMIC_RELAXED),
                                        .flags = __atomic_load_n(&row->flags, __ATOMIC_RELAXED),
                                        .count = __atomic_load_n(&row->count, __ATOMIC_RELAXED),
                                        .bytes = __atomic_load_n(&row->bytes, __ATOMIC_RELAXED),
                                        .allocations = __atomic_load_n(&row->allocations, __ATOMIC_RELAXED)};
        totals[id] = row && site_is_sound(ledger, &site) && ledger_admit(ledger, &sum, site.count, site.bytes)
                         ? (struct totals){site.count, site.bytes, (int64_t)(site.allocations % (1ull << 48)),
                                           site.kind, site.flags}
                         : (struct totals){0};
    }
    const size_t counters_bytes = LEDGER_COUNTERS * sizeof(union ledger_counter);
    size_t room = ledger->size_bytes / counters_bytes;
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_THREADS); id <= last && id <= room; id++) {
        struct ledger_thread thread;
        const union ledger_counter *counters = LEDGER_READ(ledger, LEDGER_THREADS, id, &thread)
                                                   ? ledger_bytes(ledger, thread.counters, counters_bytes)
                                                   : NULL;
        if (counters) add_counters(ledger, counters, totals, site_count);
    }
}

uint32_t ledger_caller_of(const struct ledger *ledger, uint32_t stack) {
    enum { ENOUGH_FRAMES = 4096 };
    uint32_t first = 0;
    struct ledger_node node = {.parent = stack};
    for (int depth = 0; depth < ENOUGH_FRAMES && ledger_read_node(ledger, node.parent, &node); depth++) {
        struct ledger_module module;
        if (!LEDGER_READ(ledger, LEDGER_MODULES, ledger_module_of(ledger, node.frame), &module) ||
            module.maker == MAKER_CULEAK)
            continue;
        if (!first) first = node.frame;
        if (module.maker == MAKER_LOADER) break;
        if (module.maker != MAKER_RUNTIME) return node.frame;
    }
    return first;
}

uint32_t ledger_module_of(const struct ledger *ledger, uint32_t id) {
    struct ledger_frame frame;
    return LEDGER_READ(ledger, LEDGER_FRAMES, id, &frame) && frame.module != LEDGER_SCRIPT_MODULE
               ? frame.module
               : 0;
}

size_t ledger_count_spawns(const struct ledger *ledger) {
    struct ledger_spawn spawn = {.next = __atomic_load_n(&ledger->header->spawns, __ATOMIC_ACQUIRE)};
    size_t count = 0;
    while (ledger_copy(&spawn, ledger_bytes(ledger, spawn.next, sizeof spawn), sizeof spawn))
        if (++count > ledger->size_bytes / sizeof spawn)
            return ledger_note_damage(ledger, "its list of started programs is a cycle"), 0;
    return count;
}
