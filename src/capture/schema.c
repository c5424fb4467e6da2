#include "capture/schema.h"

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

/* Beyond this, sums of figures could overflow. */
#define MAX_FIGURE ((int64_t)1 << 56)

static bool row_is_valid(const struct process *process, const struct table *table, const char *row) {
    for (const struct column *column = table->columns(); column->name; column++) {
        if (column->type == COLUMN_TEXT) continue;
        int64_t value = *(const int64_t *)(row + column->offset);
        size_t limit =
            column->type == COLUMN_LINK ? schema_array(process, column->limit).count + 1 : column->limit;
        if (limit ? (uint64_t)value >= limit
                  : (value > MAX_FIGURE || value < -MAX_FIGURE) && !strstr(column->name, "offset"))
            return false;
    }
    return true;
}

static bool span_is_valid(int64_t first, int64_t count, size_t total) {
    return count == 0 || (first > 0 && (size_t)(first - 1 + count) <= total);
}

const char *schema_check(const struct process *process) {
    if (!row_is_valid(process, &process_table, (const char *)process) || !process->program)
        return "processes";
    for (const struct table *table = capture_tables; table < capture_tables + capture_table_count; table++) {
        any_array rows = schema_array(process, table->array_offset);
        for (size_t i = 0; i < rows.count; i++)
            if (!row_is_valid(process, table, (const char *)rows.items + i * table->row_bytes))
                return table->name;
    }
#define REQUIRE(array, condition)                                                                            \
    ARRAY_EACH(row, process->array)                                                                          \
        if (!(condition)) return #array
    REQUIRE(arguments, row->text);
    REQUIRE(gaps, row->text);
    REQUIRE(notes, row->text);
    REQUIRE(modules, row->path && row->build_id);
    REQUIRE(frames, span_is_valid(row->first_line, row->line_count, process->lines.count));
    REQUIRE(nodes, row->frame && row->parent < LINK_TO(process->nodes, row));
    REQUIRE(sites, row->call);
    REQUIRE(results, row->site);
    REQUIRE(trails, row->parent < LINK_TO(process->trails, row));
    REQUIRE(misuses, row->site);
    REQUIRE(series, row->name && span_is_valid(row->first_sample, row->sample_count, process->samples.count));
    REQUIRE(samples, row->series);
    REQUIRE(points, row->site && row->sample && (row == process->points.items || row[-1].site <= row->site));
    REQUIRE(holders, row->site);
    return NULL;
}
