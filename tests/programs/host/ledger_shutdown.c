/* Prints the count and bytes of each site in a ledger's sample of shutdown, after a line for the series. */
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/ledger.h"
#include "host.h"

static const struct ledger_header *header;

static const void *row(enum ledger_table_id table, uint32_t id) {
    unsigned chunk = ledger_chunk_of(id);
    return (const char *)((const uint64_t *)header + header->tables[table].chunks[chunk]) +
           ledger_row_in_chunk(id, chunk) * ledger_row_bytes(table);
}

static void print_totals(uint32_t changes_end) {
    bool *is_printed = calloc(header->tables[LEDGER_SITES].last + 1, sizeof *is_printed);
    for (uint32_t id = changes_end; id > 0; id--) {
        const struct ledger_change *change = row(LEDGER_CHANGES, id);
        if (!is_printed[change->site]) printf("%ld %ld\n", change->count, change->bytes);
        is_printed[change->site] = true;
    }
    free(is_printed);
}

int main(int argc, char **argv) {
    int fd = open(argv[1], O_RDONLY);
    REQUIRE(fd >= 0);
    header = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    REQUIRE(header != MAP_FAILED);
    for (uint32_t id = 1; id <= header->tables[LEDGER_SAMPLES].last; id++) {
        const struct ledger_sample *sample = row(LEDGER_SAMPLES, id);
        const struct ledger_series *series = row(LEDGER_SERIES, sample->series);
        if (series->source != SERIES_SHUTDOWN) continue;
        printf("%s %lu\n", (const char *)((const uint64_t *)header + series->name), series->cycles);
        print_totals(sample->changes_end);
    }
    return 0;
}
