#include "record/ledger_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ledger/kinds.h"

static void map_file(struct ledger *ledger) {
    struct stat status;
    int fd = open(ledger->path, O_RDWR | O_CLOEXEC);
    if (fd < 0) return;
    if (fstat(fd, &status) == 0 && (size_t)status.st_size > ledger->size_bytes &&
        (size_t)status.st_size >= sizeof *ledger->header) {
        size_t size_bytes = (size_t)status.st_size;
        void *header = ledger->header ? mremap(ledger->header, ledger->size_bytes, size_bytes, MREMAP_MAYMOVE)
                                      : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (header != MAP_FAILED) *ledger = (struct ledger){ledger->path, header, size_bytes};
    }
    close(fd);
}

bool ledger_open(struct ledger *ledger, const char *path) {
    *ledger = (struct ledger){.path = checked(strdup(path))};
    map_file(ledger);
    if (ledger->header && __atomic_load_n(&ledger->header->magic, __ATOMIC_ACQUIRE) == LEDGER_MAGIC)
        return true;
    ledger_close(ledger);
    return false;
}

void ledger_close(struct ledger *ledger) {
    if (ledger->header) munmap(ledger->header, ledger->size_bytes);
    free(ledger->path);
    *ledger = (struct ledger){0};
}

void ledger_refresh(struct ledger *ledger) {
    if (ledger->header->used_bytes > ledger->size_bytes) map_file(ledger);
}

const void *ledger_bytes(const struct ledger *ledger, ledger_ref ref, size_t size_bytes) {
    size_t start = (size_t)ref * 8;
    return ref && start < ledger->size_bytes && size_bytes <= ledger->size_bytes - start
               ? (const char *)ledger->header + start
               : NULL;
}

const char *ledger_text(const struct ledger *ledger, ledger_ref ref) {
    const char *text = ledger_bytes(ledger, ref, 1);
    return text && memchr(text, '\0', ledger->size_bytes - (size_t)ref * 8) ? text : NULL;
}

static const char *chunk_at(const struct ledger *ledger, enum ledger_table_id table, unsigned chunk) {
    if (chunk >= LEDGER_CHUNKS) return NULL;
    return ledger_bytes(ledger, ledger->header->tables[table].chunks[chunk],
                        ((size_t)LEDGER_FIRST_CHUNK_ROWS << chunk) * ledger_row_bytes(table));
}

uint32_t ledger_last(const struct ledger *ledger, enum ledger_table_id table) {
    uint32_t last = __atomic_load_n(&ledger->header->tables[table].last, __ATOMIC_ACQUIRE);
    unsigned chunks = 0;
    while (chunks <= ledger_chunk_of(last) && chunk_at(ledger, table, chunks)) chunks++;
    uint32_t mapped = LEDGER_FIRST_CHUNK_ROWS * ((1u << chunks) - 1);
    return last < mapped ? last : mapped - (mapped > 0);
}

const void *ledger_row(const struct ledger *ledger, enum ledger_table_id table, uint32_t id) {
    unsigned chunk = ledger_chunk_of(id);
    const char *rows = id && id <= ledger->header->tables[table].last ? chunk_at(ledger, table, chunk) : NULL;
    return rows ? rows + ledger_row_in_chunk(id, chunk) * ledger_row_bytes(table) : NULL;
}

const struct ledger_site *ledger_site(const struct ledger *ledger, uint32_t id) {
    const struct ledger_site *site = ledger_row(ledger, LEDGER_SITES, id);
    return site && site->kind < KIND_COUNT ? site : NULL;
}

void ledger_read_totals(const struct ledger *ledger, struct totals *totals, uint32_t site_count) {
    const struct ledger_site *row = NULL;
    for (uint32_t id = 1; id <= site_count; id++) {
        /* This runs often, over up to millions of rows, so a chunk's bounds are checked once. */
        row = row && ledger_row_in_chunk(id, ledger_chunk_of(id)) ? row + 1
                                                                  : ledger_row(ledger, LEDGER_SITES, id);
        /* The masks keep sums of corrupt figures from overflowing. */
        totals[id] = row ? (struct totals){row->count % (1ll << 40), row->bytes % (1ll << 50),
                                           (int64_t)(row->allocations % (1ull << 50))}
                         : (struct totals){0};
    }
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_THREADS); id <= last; id++) {
        const struct ledger_thread *thread = ledger_row(ledger, LEDGER_THREADS, id);
        const union ledger_counter *counters =
            thread ? ledger_bytes(ledger, thread->counters, LEDGER_COUNTERS * sizeof *counters) : NULL;
        for (uint32_t i = 0; counters && i < LEDGER_COUNTERS; i++) {
            union ledger_counter counter = {__atomic_load_n(&counters[i].word, __ATOMIC_RELAXED)};
            uint32_t site = (uint32_t)counter.site_high << LEDGER_COUNTER_BITS | i;
            if (!counter.word || site > site_count) continue;
            totals[site].count += counter.allocations - counter.frees;
            totals[site].bytes += counter.bytes;
            totals[site].allocations += counter.allocations;
        }
    }
}

uint32_t ledger_module_of(const struct ledger *ledger, const struct ledger_site *site) {
    uint32_t first = 0, id = site->stack;
    for (const struct ledger_node *node; (node = ledger_row(ledger, LEDGER_NODES, id));
         id = node->parent < id ? node->parent : 0) {
        const struct ledger_frame *frame = ledger_row(ledger, LEDGER_FRAMES, node->frame);
        const struct ledger_module *module = frame ? ledger_row(ledger, LEDGER_MODULES, frame->module) : NULL;
        if (!module || module->maker == MAKER_CULEAK) continue;
        if (!first) first = frame->module;
        if (module->maker == MAKER_LOADER) break;
        if (module->maker != MAKER_RUNTIME) return frame->module;
    }
    return first;
}
