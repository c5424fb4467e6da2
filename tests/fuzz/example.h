/* A small, sound ledger with rows in every table. It is made here rather than stored or recorded, so that it
 * follows the layout, and is the same each time. */
#pragma once

#include "record/extract.h"

struct example {
    struct ledger ledger;
    const char *damage;
    struct timeline timeline;
};

void example_init(struct example *example);
void example_deinit(struct example *example);

/* Where a row is in the ledger as it was made, whatever has been done to its header since. */
void *example_row(const struct example *example, enum ledger_table_id table, uint32_t id);

/* Seals the results as they now are. */
void example_seal(struct example *example);

/* A second passes, in which two sites grow, and the command takes a sample. */
void example_pass_time(struct example *example);

/* Adds a process, with names for its frames. */
struct process *example_extract(struct example *example, struct capture *capture, size_t quiet_sites,
                                bool use_scan);
