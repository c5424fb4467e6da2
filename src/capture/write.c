#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/replacement.h"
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
    const char *begin =
        arena_format(&arena,
                     "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; BEGIN;"
                     "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                     "CREATE TABLE checksum (value INTEGER); INSERT INTO checksum VALUES (%" PRId64 ")",
                     PAGE_BYTES, CAPTURE_APPLICATION_ID, CAPTURE_FORMAT_VERSION,
                     schema_checksum(capture, CAPTURE_FORMAT_VERSION));
    bool written = sqlite3_exec(database, begin, NULL, NULL, NULL) == SQLITE_OK &&
                   write_table(database, capture, &process_table);
    for (size_t i = 0; written && i < capture_table_count; i++)
        written = write_table(database, capture, &capture_tables[i]);
    return written && sqlite3_exec(database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK;
}

static bool write_bytes(int fd, const unsigned char *bytes, int64_t size_bytes) {
    for (ssize_t done = 0, length; done < size_bytes; done += length)
        if ((length = write(fd, bytes + done, (size_t)(size_bytes - done))) <= 0) return false;
    return true;
}

/* The database is made in memory, since SQLite opens files by name and this one has none until it is whole.
 */
static bool write_file(const struct capture *capture, int fd, const char *path) {
    sqlite3 *database = NULL;
    sqlite3_int64 size_bytes = 0;
    bool is_made = sqlite3_open_v2(":memory:", &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                   NULL) == SQLITE_OK &&
                   write_database(database, capture);
    unsigned char *bytes = is_made ? sqlite3_serialize(database, "main", &size_bytes, 0) : NULL;
    if (!bytes)
        fail("cannot write %s: %s", path,
             is_made ? "it is over 2 GiB, or too large for the memory that is left"
                     : sqlite3_errmsg(database));
    sqlite3_close(database);
    bool written =
        bytes && (write_bytes(fd, bytes, size_bytes) || fail("cannot write %s: %s", path, strerror(errno)));
    sqlite3_free(bytes);
    return written;
}

bool capture_write(const struct capture *capture, const char *path) {
    struct replacement file;
    if (!replacement_begin(&file, path)) return false;
    file.is_private = true; /* It is saved unasked, and holds command lines and source text. */
    if (write_file(capture, file.fd, path)) return replacement_commit(&file);
    replacement_abandon(&file);
    return false;
}
