#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/migrate.h"
#include "capture/schema.h"

struct reader {
    sqlite3 *database;
    struct capture *capture;
    const char *path;
    int version;
    const struct table *table; /* The one being read. */
    struct column_list columns;
    /* Pages that share rows, or computed columns, could give far more than the file has. */
    int64_t unread_bytes;
};

static bool damaged(const struct reader *reader, const char *cause) {
    return fail("%s is damaged: %s", reader->path, cause);
}

/* Gives -1 for an error or no row, and `if_null` for NULL. */
static int64_t ask(sqlite3 *database, const char *question, int64_t if_null) {
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, question, -1, &query, NULL);
    int64_t answer = !query || sqlite3_step(query) != SQLITE_ROW    ? -1
                     : sqlite3_column_type(query, 0) == SQLITE_NULL ? if_null
                                                                    : sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    return answer;
}

static void *add_row(struct capture *capture, const struct table *table, int64_t process) {
    if (table == &process_table) return ARRAY_ADD(&capture->arena, capture->processes);
    if (process < 1 || (size_t)process > capture->processes.count) return NULL;
    return array_add(&capture->arena, (char *)ROW(capture->processes, process) + table->array_offset,
                     table->row_bytes);
}

static bool read_row(struct reader *reader, sqlite3_value **values) {
    const struct table *table = reader->table;
    struct arena *arena = &reader->capture->arena;
    char *row = add_row(reader->capture, table, sqlite3_value_int64(*values++));
    if (!row) return damaged(reader, arena_format(arena, "a row of %s belongs to no process", table->name));
    for (size_t i = 0; i < reader->columns.count; i++, reader->unread_bytes--) {
        const struct column *column = &reader->columns.items[i];
        sqlite3_value *value = *values++;
        int type = sqlite3_value_type(value);
        if (column->type != COLUMN_TEXT && type == SQLITE_INTEGER) {
            *(int64_t *)(row + column->offset) = sqlite3_value_int64(value);
        } else if (column->type == COLUMN_TEXT && type == SQLITE_TEXT) {
            *(const char **)(row + column->offset) =
                arena_copy(arena, (const char *)sqlite3_value_text(value));
            reader->unread_bytes -= sqlite3_value_bytes(value);
        } else if (column->type != COLUMN_TEXT || type != SQLITE_NULL) {
            return damaged(reader,
                           arena_format(arena, "a value of %s.%s is not %s", table->name, column->name,
                                        column->type == COLUMN_TEXT ? "text" : "a whole number"));
        }
    }
    return reader->unread_bytes >= 0 || damaged(reader, "its tables give more than the file can hold");
}

/* Taking the rows inside the query spares a step for each, and a call for each of their values. */
static void fails_to_read(sqlite3_context *context, int count, sqlite3_value **values) {
    sqlite3_result_int(context, !read_row(sqlite3_user_data(context), values));
}

static bool read_table(struct reader *reader, const struct table *table) {
    SCRATCH_ARENA(arena);
    const char *columns = "process";
    reader->columns = schema_columns(table, reader->version);
    if (!reader->columns.count) return true;
    for (size_t i = 0; i < reader->columns.count; i++)
        columns = arena_format(&arena, "%s, %s.\"%s\"", columns, table->name, reader->columns.items[i].name);
    const char *text = arena_format(
        &arena, "SELECT 1 FROM %s NOT INDEXED WHERE fails_to_read(%s) ORDER BY rowid", table->name, columns);
    reader->table = table;
    sqlite3_stmt *query = NULL;
    int step = sqlite3_prepare_v2(reader->database, text, -1, &query, NULL);
    if (query) step = sqlite3_step(query);
    if (step != SQLITE_DONE && step != SQLITE_ROW)
        damaged(reader, arena_format(&arena, "its table of %s can't be read (%s)", table->name,
                                     sqlite3_errmsg(reader->database)));
    sqlite3_finalize(query);
    return step == SQLITE_DONE;
}

static bool read_database(struct reader *reader) {
    struct capture *capture = reader->capture;
    sqlite3_db_config(reader->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_limit(reader->database, SQLITE_LIMIT_LENGTH, 8 * CAPTURE_LONGEST_TEXT_BYTES);
    sqlite3_create_function(reader->database, "fails_to_read", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY, reader,
                            fails_to_read, NULL, NULL);
    if (!read_table(reader, &process_table)) return false;
    if (!capture->processes.count) return damaged(reader, "it has no process");
    for (size_t i = 0; i < capture_table_count; i++)
        if (!read_table(reader, &capture_tables[i])) return false;
    ARRAY_EACH(process, capture->processes) {
        const char *problem = schema_check(&capture->arena, process);
        if (problem) return damaged(reader, problem);
    }
    int64_t checksum = schema_checksum(capture, reader->version);
    if (ask(reader->database, "SELECT value FROM checksum", checksum) != checksum)
        return damaged(
            reader,
            "its rows don't match their checksum. If you edited it, run UPDATE checksum SET value = NULL");
    migrate_capture(capture, reader->version);
    return true;
}

static int64_t big_endian(const unsigned char *bytes, size_t size_bytes) {
    int64_t value = 0;
    while (size_bytes--) value = value << 8 | *bytes++;
    return value;
}

/* SQLite would only say "malformed", or "not a database". */
static bool check_header(struct reader *reader, int fd, int64_t size_bytes) {
    enum { PAGE_SIZE_AT = 16, PAGE_COUNT_AT = 28, VERSION_AT = 60, APPLICATION_AT = 68, HEADER_BYTES = 100 };
    static const char signature[] = "SQLite format 3";
    const char *path = reader->path;
    unsigned char header[HEADER_BYTES];
    ssize_t got = pread(fd, header, sizeof header, 0);
    if (got < 0) return fail("cannot read %s: %s", path, strerror(errno));
    size_t length = (size_t)got;
    if (!length) return fail("%s is not a culeak capture: it is empty", path);
    if (memcmp(header, signature, length < sizeof signature ? length : sizeof signature) != 0)
        return fail("%s is not a culeak capture. For another tool's log, use culeak explain", path);
    if (length < sizeof header) return damaged(reader, "it is cut short");
    if (big_endian(header + APPLICATION_AT, 4) != CAPTURE_APPLICATION_ID)
        return fail("%s is not a culeak capture, but another program's SQLite file", path);
    int64_t version = (int32_t)big_endian(header + VERSION_AT, 4);
    if (version > CAPTURE_FORMAT_VERSION)
        return fail("%s has format version %" PRId64 ", from a newer culeak; this one reads up to %d", path,
                    version, CAPTURE_FORMAT_VERSION);
    if (version < 1) return damaged(reader, "it has no format version");
    reader->version = (int)version;
    if (size_bytes > CAPTURE_MAX_BYTES)
        return fail("%s is larger than a capture can be (%d GiB)", path, (int)(CAPTURE_MAX_BYTES >> 30));
    int64_t whole_bytes = big_endian(header + PAGE_SIZE_AT, 2) * big_endian(header + PAGE_COUNT_AT, 4);
    return whole_bytes <= size_bytes ||
           fail("%s is damaged: it is cut short, at %" PRId64 " of %" PRId64 " bytes", path, size_bytes,
                whole_bytes);
}

static bool read_file(struct reader *reader, int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return fail("%s is not a culeak capture: it is not a file", reader->path);
    if (!check_header(reader, fd, status.st_size)) return false;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED) return fail("cannot read %s: %s", reader->path, strerror(errno));
    bool is_open = sqlite3_open_v2(":memory:", &reader->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                                   NULL) == SQLITE_OK &&
                   sqlite3_deserialize(reader->database, "main", bytes, status.st_size, status.st_size,
                                       SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
    reader->unread_bytes = 2 * status.st_size;
    bool read = is_open ? read_database(reader) : damaged(reader, sqlite3_errmsg(reader->database));
    sqlite3_close(reader->database);
    munmap(bytes, (size_t)status.st_size);
    return read;
}

/* The file is opened once, since a newer checkpoint may take its name at any moment. */
bool capture_read(struct capture *capture, const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return fail("cannot read %s: %s", path, strerror(errno));
    bool read = read_file(&(struct reader){.capture = capture, .path = path}, fd);
    close(fd);
    return read;
}
