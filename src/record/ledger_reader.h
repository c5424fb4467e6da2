/* Reads a ledger, which may still be changing, and which its program may have corrupted: every reference is
 * checked, and a bad one gives NULL. */
#pragma once

#include "base/arena.h"
#include "ledger/format.h"

struct ledger {
    char *path;
    struct ledger_header *header;
    size_t size_bytes;
};

/* Fails, quietly, until the agent has finished the header. */
bool ledger_open(struct ledger *ledger, const char *path);
void ledger_close(struct ledger *ledger);

/* Maps what has been added since. Earlier pointers into the ledger become invalid. */
void ledger_refresh(struct ledger *ledger);

/* The last row that is mapped. */
uint32_t ledger_last(const struct ledger *ledger, enum ledger_table_id table);
const void *ledger_row(const struct ledger *ledger, enum ledger_table_id table, uint32_t id);
const void *ledger_bytes(const struct ledger *ledger, ledger_ref ref, size_t size_bytes);
const char *ledger_text(const struct ledger *ledger, ledger_ref ref);

/* NULL also for a site whose kind is unknown. */
const struct ledger_site *ledger_site(const struct ledger *ledger, uint32_t id);

/* The module that a site is put down to: the first that is not a runtime library, if there is one. */
uint32_t ledger_module_of(const struct ledger *ledger, const struct ledger_site *site);

struct totals {
    int64_t count, bytes, allocations;
};

/* Fills in totals[1..site_count], with what the threads have not yet added. */
void ledger_read_totals(const struct ledger *ledger, struct totals *totals, uint32_t site_count);
