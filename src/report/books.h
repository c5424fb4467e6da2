/* The words for where a process's memory is. */
#pragma once

#include "model/report.h"

const char *gpu_part_title(enum gpu_part part);
const char *host_part_title(enum host_part part);

/* Why the driver's own memory is not told apart, or NULL. */
const char *gpu_source_problem(const struct books *books);

/* One row of the table of who had the card when memory ran out. */
struct card_row {
    int64_t bytes;
    const char *title;
    struct stack stack;
};
typedef ARRAY(struct card_row) card_row_array;

/* Holders beyond `most_holders` make one row. */
card_row_array card_rows(struct arena *arena, const struct process_summary *process, size_t most_holders);
