#include <errno.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/schema.h"

static int64_t ask(sqlite3 *database, const char *question) {
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, question, -1, &query, NULL);
    int64_t answer = query && sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_finalize(query);
    return answer;
}

static void *add_row(struct capture *capture, const struct table *table, int64_t process) {
    if (table == &process_table) return ARRAY_ADD(&capture->arena, capture->processes);
    if (process < 1 || (size_t)process > capture->processes.count) return NULL;
    return array_add(&capture->arena, (char *)ROW(capture->processes, process) + table->array_offset,
                     table->row_bytes);
}

static bool read_table(sqlite3 *database, struct capture *capture, const struct table *table) {
    SCRATCH_ARENA(arena);
    const char *columns = "process";
    for (const struct column *column = table->columns(); column->name; column++)
        columns = arena_format(&arena, "%s, %s.\"%s\"", columns, table->name, column->name);
    sqlite3_stmt *query = NULL;
    int step = sqlite3_prepare_v2(
        database, arena_format(&arena, "SELECT %s FROM %s ORDER BY rowid", columns, table->name), -1, &query,
        NULL);
    for (char *row; query && (step = sqlite3_step(query)) == SQLITE_ROW &&
                    (row = add_row(capture, table, sqlite3_column_int64(query, 0)));) {
        int at = 1;
        for (const struct column *column = table->columns(); column->name; column++, at++) {
            if (column->type == COLUMN_TEXT)
                *(const char **)(row + column->offset) =
                    arena_copy(&capture->arena, (const char *)sqlite3_column_text(query, at));
            else
                *(int64_t *)(row + column->offset) = sqlite3_column_int64(query, at);
        }
    }
    sqlite3_finalize(query);
    return step == SQLITE_DONE;
}

static bool read_database(sqlite3 *database, struct capture *capture, const char *path, int64_t size_bytes) {
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    int64_t application = ask(database, "PRAGMA application_id");
    if (application < 0 && sqlite3_errcode(database) == SQLITE_CORRUPT)
        return fail("%s is damaged or cut short: %s", path, sqlite3_errmsg(database));
    if (application != CAPTURE_APPLICATION_ID) return fail("%s is not a culeak capture", path);
    int64_t version = ask(database, "PRAGMA user_version");
    if (version > CAPTURE_FORMAT_VERSION)
        return fail("%s has format version %lld, from a newer culeak; this one reads up to %d", path,
                    (long long)version, CAPTURE_FORMAT_VERSION);
    if (ask(database, "PRAGMA page_count") * ask(database, "PRAGMA page_size") > size_bytes)
        return fail("%s is damaged: it is cut short", path);
    const char *bad_table =
        read_table(database, capture, &process_table) && capture->processes.count ? NULL : process_table.name;
    for (size_t i = 0; !bad_table && i < capture_table_count; i++)
        if (!read_table(database, capture, &capture_tables[i])) bad_table = capture_tables[i].name;
    ARRAY_EACH(process, capture->processes)
        if (!bad_table) bad_table = schema_check(process);
    return !bad_table || fail("%s is damaged: its table of %s can't be read", path, bad_table);
}

bool capture_read(struct capture *capture, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode)) return fail("%s is not a culeak capture: it is not a file", path);
    sqlite3 *database = NULL;
    /* SQLite gives names such as ":memory:" and "file:..." a meaning. */
    const char *name = *path == '/' ? path : arena_format(&capture->arena, "./%s", path);
    bool read =
        sqlite3_open_v2(name, &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, "unix-none") == SQLITE_OK
            ? read_database(database, capture, path, status.st_size)
            : fail("cannot read %s: %s", path, sqlite3_errmsg(database));
    sqlite3_close(database);
    return read;
}
