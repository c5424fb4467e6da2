#include <inttypes.h>

#include "base/replacement.h"
#include "capture/descriptor.h"
#include "capture/schema.h"

static sqlite3_stmt *create_table(sqlite3 *database, const struct table *table,
                                  const struct column_list *list) {
    SCRATCH_ARENA(arena);
    const char *columns = "process INTEGER", *values = "?";
    for (const struct column *column = list->items; column < list->items + list->count; column++) {
        columns = arena_format(&arena, "%s, \"%s\" %s", columns, column->name,
                               column->type == COLUMN_TEXT ? "TEXT" : "INTEGER");
        values = arena_format(&arena, "%s, ?", values);
    }
    sqlite3_stmt *insert = NULL;
    if (sqlite3_exec(database, arena_format(&arena, "CREATE TABLE %s (%s)", table->name, columns), NULL, NULL,
                     NULL) == SQLITE_OK)
        sqlite3_prepare_v2(database, arena_format(&arena, "INSERT INTO %s VALUES (%s)", table->name, values),
                           -1, &insert, NULL);
    return insert;
}

static bool insert_row(sqlite3_stmt *insert, const struct column_list *list, int64_t process,
                       const char *row) {
    int at = 1;
    sqlite3_bind_int64(insert, at++, process);
    for (const struct column *column = list->items; column < list->items + list->count; column++) {
        const char *text = column->type == COLUMN_TEXT ? *(const char *const *)(row + column->offset) : NULL;
        if (column->type == COLUMN_TEXT)
            sqlite3_bind_text(insert, at++, text, text ? (int)strnlen(text, CAPTURE_LONGEST_TEXT_BYTES) : 0,
                              SQLITE_STATIC);
        else
            sqlite3_bind_int64(insert, at++, *(const int64_t *)(row + column->offset));
    }
    return sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
}

static bool write_table(sqlite3 *database, const struct capture *capture, const struct table *table) {
    struct column_list list = schema_columns(table, CAPTURE_FORMAT_VERSION);
    sqlite3_stmt *insert = create_table(database, table, &list);
    bool written = insert;
    ARRAY_EACH(process, capture->processes) {
        any_array rows =
            table == &process_table ? (any_array){process, 1, 1} : schema_array(process, table->array_offset);
        for (size_t i = 0; written && i < rows.count; i++)
            written = insert_row(insert, &list, LINK_TO(capture->processes, process),
                                 (const char *)rows.items + i * table->row_bytes);
    }
    sqlite3_finalize(insert);
    return written;
}

static bool write_database(sqlite3 *database, const struct capture *capture) {
    enum { PAGE_BYTES = 1024 };
    SCRATCH_ARENA(arena);
    const char *begin = arena_format(
        &arena,
        "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; PRAGMA max_page_count = %" PRId64 "; BEGIN;"
        "PRAGMA application_id = %d; PRAGMA user_version = %d;"
        "CREATE TABLE checksum (value INTEGER); INSERT INTO checksum VALUES (%" PRId64 ")",
        PAGE_BYTES, CAPTURE_MAX_BYTES / PAGE_BYTES, CAPTURE_APPLICATION_ID, CAPTURE_FORMAT_VERSION,
        schema_checksum(capture, CAPTURE_FORMAT_VERSION));
    bool written = sqlite3_exec(database, begin, NULL, NULL, NULL) == SQLITE_OK &&
                   write_table(database, capture, &process_table);
    for (size_t i = 0; written && i < capture_table_count; i++)
        written = write_table(database, capture, &capture_tables[i]);
    return written && sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
}

bool capture_write(const struct capture *capture, const char *path) {
    struct replacement file;
    struct descriptor_database target;
    if (!replacement_begin(&file, path)) return false;
    file.is_private = true; /* It is saved unasked, and holds command lines and source text. */
    bool written =
        descriptor_database_open(&target, file.fd) == SQLITE_OK && write_database(target.database, capture);
    if (!written)
        fail("cannot write %s: %s", path,
             target.error ? strerror(target.error) : sqlite3_errmsg(target.database));
    descriptor_database_close(&target);
    if (written) return replacement_commit(&file);
    replacement_abandon(&file);
    return false;
}
