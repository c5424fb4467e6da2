/* Reads a ledger, which may still be changing, and which its program may have corrupted. Every reference is
 * checked, and a row is copied before it is checked. What the agent can't have written is noted as damage. */
#pragma once

#include "agent/ledger.h"
#include "base/arena.h"
#include "catalog/makers.h"
#include "model/kinds.h"

enum { LEDGER_LONGEST_TEXT_BYTES = 64 << 10 };

struct ledger {
    char *path;
    struct ledger_header *header;
    size_t size_bytes;
    struct ledger_mapping *mapping;
    const char **damage; /* The first that was noticed, or NULL. */

    /* From the file's name, which no stray write can change. Signals are sent to this pid. */
    int pid;
    uint64_t start_ns;
    bool is_fork;
};

/* Fails, quietly, until the agent has finished the header. */
bool ledger_open(struct ledger *ledger, const char *path);
void ledger_close(struct ledger *ledger);

/* Maps what has been added since. Earlier pointers into the ledger become invalid. */
void ledger_refresh(struct ledger *ledger);

/* Returns false. */
bool ledger_note_damage(const struct ledger *ledger, const char *what);

/* If not, none of its fields means anything. */
bool ledger_header_is_sound(const struct ledger *ledger);

/* The last row that is mapped. */
uint32_t ledger_last(const struct ledger *ledger, enum ledger_table_id table);

/* These give NULL for none, for a bad reference, and for one that is newer than the last refresh. */
const void *ledger_row(const struct ledger *ledger, enum ledger_table_id table, uint32_t id);
const void *ledger_bytes(const struct ledger *ledger, ledger_ref ref, size_t size_bytes);
const char *ledger_text(const struct ledger *ledger, ledger_ref ref);

static inline bool ledger_copy(void *copy, const void *shared, size_t size_bytes) {
    if (shared) memcpy(copy, shared, size_bytes);
    __asm__ volatile("" ::: "memory"); /* Or the compiler may read the shared bytes again after a check. */
    return shared;
}
#define LEDGER_READ(ledger, table, id, row) ledger_copy(row, ledger_row(ledger, table, id), sizeof *(row))

bool ledger_read_site(const struct ledger *ledger, uint32_t id, struct ledger_site *site);
bool ledger_read_node(const struct ledger *ledger, uint32_t id, struct ledger_node *node);

/* The frame that a stack is put down to: the first that is not a runtime library's, if there is one. */
uint32_t ledger_caller_of(const struct ledger *ledger, uint32_t stack);

/* Of a frame; 0 for a script's, or for generated code. */
uint32_t ledger_module_of(const struct ledger *ledger, uint32_t id);

/* The length of the list of spawns, or 0 if it is a cycle. */
size_t ledger_count_spawns(const struct ledger *ledger);

/* Adds one row's figures to its table's `sum`, unless they are too large to be true or to be added up. */
static inline bool ledger_admit(const struct ledger *ledger, uint64_t *sum, int64_t count, int64_t bytes) {
    const uint64_t limit = 1ull << 55;
    uint64_t size =
        (count < 0 ? -(uint64_t)count : (uint64_t)count) | (bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes);
    if (size >= limit - *sum) return ledger_note_damage(ledger, "a figure is impossibly large");
    *sum += size;
    return true;
}

struct totals {
    int64_t count, bytes;
    int64_t allocations : 50;
    /* Here too, since going back to each of a million rows would cost more than the rest of a checkpoint. */
    uint64_t kind : 6, flags : 8;
};
_Static_assert(KIND_COUNT <= 1 << 6 && SITE_IGNORED < 1 << 8, "those that are needed fit in struct totals");

/* Fills in totals[1..site_count], with what the threads have not yet added. A damaged row is
 * noted, and its own figures are left out. */
void ledger_read_totals(const struct ledger *ledger, struct totals *totals, uint32_t site_count);
