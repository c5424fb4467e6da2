#include <sqlite3.h>

#include "base/files.h"
#include "capture/schema.h"

static sqlite3_stmt *create_table(sqlite3 *database, const struct table *table) {
    SCRATCH_ARENA(arena);
    const char *columns = "process INTEGER", *values = "?";
    for (const struct column *column = table->columns(); column->name; column++) {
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

static bool insert_row(sqlite3_stmt *insert, const struct table *table, int64_t process, const char *row) {
    int at = 1;
    sqlite3_bind_int64(insert, at++, process);
    for (const struct column *column = table->columns(); column->name; column++) {
        if (column->type == COLUMN_TEXT)
            sqlite3_bind_text(insert, at++, *(const char *const *)(row + column->offset), -1, SQLITE_STATIC);
        else
            sqlite3_bind_int64(insert, at++, *(const int64_t *)(row + column->offset));
    }
    return sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
}

static bool write_table(sqlite3 *database, const struct capture *capture, const struct table *table) {
    sqlite3_stmt *insert = create_table(database, table);
    bool written = insert;
    ARRAY_EACH(process, capture->processes) {
        any_array rows =
            table == &process_table ? (any_array){process, 1, 1} : schema_array(process, table->array_offset);
        for (size_t i = 0; written && i < rows.count; i++)
            written = insert_row(insert, table, LINK_TO(capture->processes, process),
                                 (const char *)rows.items + i * table->row_bytes);
    }
    sqlite3_finalize(insert);
    return written;
}

bool capture_write(const struct capture *capture, const char *path) {
    SCRATCH_ARENA(arena);
    struct replacement file;
    if (!replacement_begin(&file, path)) return false;
    /* The file is private until it is renamed, so it needs no journal, and no locks, which NFS may lack. */
    const char *begin =
        arena_format(&arena,
                     "PRAGMA page_size = 1024; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
                     "PRAGMA application_id = %d; PRAGMA user_version = %d",
                     CAPTURE_APPLICATION_ID, CAPTURE_FORMAT_VERSION);
    sqlite3 *database = NULL;
    const char *name = *file.temporary == '/' ? file.temporary : arena_format(&arena, "./%s", file.temporary);
    bool written = sqlite3_open_v2(name, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                   "unix-none") == SQLITE_OK &&
                   sqlite3_exec(database, begin, NULL, NULL, NULL) == SQLITE_OK &&
                   write_table(database, capture, &process_table);
    for (size_t i = 0; written && i < capture_table_count; i++)
        written = write_table(database, capture, &capture_tables[i]);
    written = written && sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
    if (!written) fail("cannot write %s: %s", path, sqlite3_errmsg(database));
    sqlite3_close(database);
    if (written) return replacement_commit(&file);
    replacement_abandon(&file);
    return false;
}
