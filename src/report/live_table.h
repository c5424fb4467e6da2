/* The table of `culeak top`. */
#pragma once

#include <stdio.h>

#include "model/findings.h"

struct live_row {
    enum kind kind;
    enum owner owner;
    const struct place *place;
    struct amount amount;
    double per_second; /* In bytes, or else handles. */
};

struct live_table {
    const char *program;
    int pid;
    size_t process_count;
    int64_t host_bytes, gpu_bytes;
    const char *damage; /* Of the ledger, or NULL. */
    ARRAY(struct live_row) rows;
};

/* Shows so many of the largest rows, and of the fastest-growing. It reorders them. */
void live_table_write(FILE *file, struct live_table *table, size_t shown_rows);
