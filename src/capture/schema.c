#include "capture/schema.h"

#include "capture/migrate.h"

#define NUMBER(name, limit) {#name, offsetof(row, name), COLUMN_NUMBER, limit},
#define TEXT(name) {#name, offsetof(row, name), COLUMN_TEXT, 0},
#define LINK(name, table) {#name, offsetof(row, name), COLUMN_LINK, offsetof(struct process, table)},

#define X(array, type, list)                                                                                 \
    static const struct column *array##_columns(void) {                                                      \
        typedef struct type row;                                                                             \
        static const struct column columns[] = {list(NUMBER, TEXT, LINK){0}};                                \
        return columns;                                                                                      \
    }
PROCESS_TABLES(X)
X(processes, process, PROCESS_COLUMNS)
#undef X

const struct table process_table = {"processes", 0, sizeof(struct process), processes_columns};

const struct table capture_tables[] = {
#define X(array, type, list) {#array, offsetof(struct process, array), sizeof(struct type), array##_columns},
    PROCESS_TABLES(X)
#undef X
};
const size_t capture_table_count = COUNT_OF(capture_tables);

/* Part of the format, so it may not follow hash_number or hash_text. */
static uint64_t fold(uint64_t sum, uint64_t value) {
    sum = (sum ^ value) * 0x9e3779b97f4a7c15u + 1;
    return sum ^ sum >> 29;
}

static uint64_t fold_text(uint64_t sum, const char *text) {
    size_t length = text ? strnlen(text, CAPTURE_LONGEST_TEXT_BYTES) : 0;
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        memcpy(&word, text + at, length - at < 8 ? length - at : 8);
        sum = fold(sum, word);
    }
    return fold(sum, text ? length + 1 : 0);
}

struct column_list schema_columns(const struct table *table, int version) {
    struct column_list list = {0};
    for (const struct column *column = table->columns(); column->name; column++)
        if (migrate_has_column(table->name, column->name, version)) list.items[list.count++] = *column;
    return list;
}

static uint64_t fold_rows(uint64_t sum, const struct table *table, any_array rows, int version) {
    struct column_list columns = schema_columns(table, version);
    if (!columns.count) return sum;
    for (size_t i = 0; i < rows.count; i++) {
        const char *row = (const char *)rows.items + i * table->row_bytes;
        for (const struct column *column = columns.items; column < columns.items + columns.count; column++)
            sum = column->type == COLUMN_TEXT ? fold_text(sum, *(const char *const *)(row + column->offset))
                                              : fold(sum, *(const uint64_t *)(row + column->offset));
    }
    return fold(sum, rows.count);
}

int64_t schema_checksum(const struct capture *capture, int version) {
    uint64_t sum = 0;
    ARRAY_EACH(process, capture->processes) {
        sum = fold_rows(sum, &process_table, (any_array){process, 1, 1}, version);
        for (const struct table *table = capture_tables; table < capture_tables + capture_table_count;
             table++)
            sum = fold_rows(sum, table, schema_array(process, table->array_offset), version);
    }
    return (int64_t)(sum >> 1);
}
