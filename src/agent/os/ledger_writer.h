/* Writes the ledger. No lock is taken, so all of it is safe in a signal handler and with threads stopped.
 * Each table has one writer at a time, which its owner sees to. A failure is recorded as a gap. */
#pragma once

#include "agent/os/os.h"

extern struct ledger_header *ledger;

bool ledger_open(bool is_fork);
const char *ledger_folder(void);

/* For an agent that came late, and has no variable to name its folder. */
bool ledger_choose_folder(const char *given);

/* Copies the ledger to a new file in the chosen folder, and maps that in its place. So every id and pointer
 * stays good. Nothing may be added meanwhile. */
bool ledger_move(void);

/* Whether a culeak command is still watching the folder. */
bool ledger_is_supervised(void);

/* Whether the command that made the folder was killed, so that nobody will read the ledger or remove it. */
bool ledger_is_orphaned(void);

/* The folder goes only if it is empty. */
void ledger_remove(bool with_folder);

/* After a failure the ledger does not try to grow for a while, unless this is called. */
void ledger_forget_failures(void);

/* Gives back the address space that the present limit on memory can't spare. */
void ledger_fit_limit(void);

/* These return 0 on failure. The space is zeroed. */
ledger_ref ledger_allocate(size_t size_bytes);
ledger_ref ledger_add_bytes(const void *bytes, size_t size_bytes);
ledger_ref ledger_add_text(const char *text);
bool ledger_prepare_rows(enum ledger_table_id table, uint32_t id);

ALWAYS_INLINE void *ledger_at(ledger_ref ref) { return (uint64_t *)ledger + ref; }

ALWAYS_INLINE void *ledger_row(enum ledger_table_id table, uint32_t id) {
    unsigned chunk = ledger_chunk_of(id);
    return (char *)ledger_at(ledger->tables[table].chunks[chunk]) +
           ledger_row_in_chunk(id, chunk) * ledger_row_bytes(table);
}

/* Returns the row's id, or 0. */
ALWAYS_INLINE uint32_t ledger_append(enum ledger_table_id table, const void *row) {
    uint32_t id = ledger->tables[table].last + 1;
    bool may_begin_chunk = id == 1 || id % LEDGER_FIRST_CHUNK_ROWS == 0;
    if (UNLIKELY(may_begin_chunk) && !ledger_prepare_rows(table, id)) return 0;
    __builtin_memcpy(ledger_row(table, id), row, ledger_row_bytes(table));
    STORE(ledger->tables[table].last, id);
    return id;
}

ALWAYS_INLINE struct ledger_site *ledger_site(uint32_t id) { return ledger_row(LEDGER_SITES, id); }
ALWAYS_INLINE uint32_t ledger_last(enum ledger_table_id table) { return LOAD(ledger->tables[table].last); }

struct ledger_moment ledger_now(void);

/* The processor time between these two is left out of the program's. */
void ledger_pause_clock(void);
void ledger_resume_clock(void);
