/* The capture's tables as data, for the code that writes, reads and checks them. */
#pragma once

#include "capture/capture.h"

enum { CAPTURE_APPLICATION_ID = 0x43554c4b, CAPTURE_LONGEST_TEXT_BYTES = 1 << 20 };
#define CAPTURE_MAX_BYTES (INT64_C(64) << 30)

struct column {
    const char *name;
    size_t offset;
    enum { COLUMN_NUMBER, COLUMN_TEXT, COLUMN_LINK } type;
    size_t limit; /* A number's limit, or the offset of a link's array in its process. */
};

struct table {
    const char *name;
    size_t array_offset, row_bytes;
    const struct column *(*columns)(void); /* They end with a null name. */
};

/* The columns that a table has in one version of the format, in their order there. */
struct column_list {
    struct column items[48];
    size_t count;
};
struct column_list schema_columns(const struct table *table, int version);

extern const struct table process_table, capture_tables[];
extern const size_t capture_table_count;

static inline any_array schema_array(const struct process *process, size_t array_offset) {
    any_array array;
    memcpy(&array, (const char *)process + array_offset, sizeof array);
    return array;
}

/* Returns what is wrong with its rows, or NULL. */
const char *schema_check(struct arena *arena, const struct process *process);

/* Never negative. SQLite has none of its own, and a lost row could read as a program with no leaks. */
int64_t schema_checksum(const struct capture *capture, int version);
