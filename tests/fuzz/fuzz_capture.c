/* Puts nonsense into a capture's rows. Whatever passes the reader's check must be safe to report on.
 * The input is a byte of choices, and then a list of edits. */
#include "capture/schema.h"
#include "example.h"
#include "fuzz.h"

struct edit {
    uint8_t table, row, column, shift;
    int8_t value;
};

static void apply(struct process *process, const struct edit *edit) {
    static const char *const texts[] = {NULL,           "",         "/",      "native", "python",
                                        "operator new", "cudaFree", "\xff<\n"};
    size_t index = edit->table % (capture_table_count + 1), column_count = 1;
    const struct table *table = index < capture_table_count ? &capture_tables[index] : &process_table;
    any_array rows =
        table == &process_table ? (any_array){process, 1, 1} : schema_array(process, table->array_offset);
    if (!rows.count) return;
    while (table->columns()[column_count].name) column_count++;
    const struct column *column = &table->columns()[edit->column % column_count];
    char *field = (char *)rows.items + edit->row % rows.count * table->row_bytes + column->offset;
    if (column->type == COLUMN_TEXT)
        *(const char **)field = texts[(uint8_t)edit->value % COUNT_OF(texts)];
    else
        *(int64_t *)field =
            (int64_t)((uint64_t)(int64_t)edit->value << (edit->shift < 128 ? 0 : edit->shift % 64));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct example example;
    struct capture capture = {0};
    unsigned choices = size_bytes ? *data : 0;
    example_init(&example);
    for (int i = 0; choices & 0x80 && i < 12; i++) example_pass_time(&example);
    struct process *process = example_extract(&example, &capture, SIZE_MAX, true);
    FUZZ_REQUIRE(!schema_check(&capture.arena, process));
    for (size_t at = 1; at + sizeof(struct edit) <= size_bytes; at += sizeof(struct edit))
        apply(process, (const struct edit *)(data + at));
    if (!schema_check(&capture.arena, process)) fuzz_report_capture(&capture, choices & 0x7f);
    arena_deinit(&capture.arena);
    example_deinit(&example);
    return 0;
}
