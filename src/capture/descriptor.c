#include "capture/descriptor.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct open_file {
    sqlite3_file base;
    struct descriptor_database *target;
};

static int fd_of(sqlite3_file *file) { return ((struct open_file *)file)->target->fd; }

static int failed(sqlite3_file *file) {
    struct descriptor_database *target = ((struct open_file *)file)->target;
    if (!target->error) target->error = errno;
    return SQLITE_IOERR;
}

static int read_bytes(sqlite3_file *file, void *bytes, int size_bytes, sqlite3_int64 offset) {
    ssize_t length = pread(fd_of(file), bytes, (size_t)size_bytes, offset);
    if (length < 0) return failed(file);
    memset((char *)bytes + length, 0, (size_t)(size_bytes - length));
    return length < size_bytes ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_bytes(sqlite3_file *file, const void *bytes, int size_bytes, sqlite3_int64 offset) {
    for (ssize_t done = 0, length; done < size_bytes; done += length)
        if ((length = pwrite(fd_of(file), (const char *)bytes + done, (size_t)(size_bytes - done),
                             offset + done)) <= 0)
            return failed(file);
    return SQLITE_OK;
}

static int set_size(sqlite3_file *file, sqlite3_int64 size_bytes) {
    return ftruncate(fd_of(file), size_bytes) == 0 ? SQLITE_OK : failed(file);
}

static int get_size(sqlite3_file *file, sqlite3_int64 *size_bytes) {
    struct stat status;
    if (fstat(fd_of(file), &status) != 0) return failed(file);
    *size_bytes = status.st_size;
    return SQLITE_OK;
}

/* A file is written before anyone else can see it, and never again, so there is nothing to lock or to sync.
 */
static int do_nothing(sqlite3_file *file) { return 0; }
static int ignore_level(sqlite3_file *file, int level) { return SQLITE_OK; }
static int is_reserved(sqlite3_file *file, int *answer) { return *answer = 0; }
static int control(sqlite3_file *file, int request, void *argument) { return SQLITE_NOTFOUND; }
static int exists(sqlite3_vfs *layer, const char *name, int flags, int *answer) { return *answer = 0; }
static int remove_file(sqlite3_vfs *layer, const char *name, int must_sync) { return SQLITE_OK; }

static int full_name(sqlite3_vfs *layer, const char *name, int size_bytes, char *full) {
    snprintf(full, (size_t)size_bytes, "%s", name);
    return SQLITE_OK;
}

static int open_file(sqlite3_vfs *layer, const char *name, sqlite3_file *file, int flags, int *given_flags) {
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = do_nothing,
                                               .xRead = read_bytes,
                                               .xWrite = write_bytes,
                                               .xTruncate = set_size,
                                               .xSync = ignore_level,
                                               .xFileSize = get_size,
                                               .xLock = ignore_level,
                                               .xUnlock = ignore_level,
                                               .xCheckReservedLock = is_reserved,
                                               .xFileControl = control,
                                               .xSectorSize = do_nothing,
                                               .xDeviceCharacteristics = do_nothing};
    *(struct open_file *)file =
        (struct open_file){{flags & SQLITE_OPEN_MAIN_DB ? &methods : NULL}, layer->pAppData};
    if (given_flags) *given_flags = flags;
    return file->pMethods ? SQLITE_OK : SQLITE_CANTOPEN;
}

int descriptor_database_open(struct descriptor_database *target, int fd) {
    *target = (struct descriptor_database){.fd = fd, .layer = *sqlite3_vfs_find(NULL)};
    sqlite3_vfs *layer = &target->layer;
    snprintf(target->name, sizeof target->name, "culeak-descriptor-%d", fd);
    layer->zName = target->name;
    layer->szOsFile = sizeof(struct open_file);
    layer->pAppData = target;
    layer->xOpen = open_file;
    layer->xDelete = remove_file;
    layer->xAccess = exists;
    layer->xFullPathname = full_name;
    sqlite3_vfs_register(layer, 0);
    return sqlite3_open_v2("capture", &target->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                           layer->zName);
}

void descriptor_database_close(struct descriptor_database *target) {
    sqlite3_close(target->database);
    sqlite3_vfs_unregister(&target->layer);
}
