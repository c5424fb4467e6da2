#include "record/workspace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/files.h"
#include "record/remote.h"

/* Memory is faster than a disk, and is never written back; but a container's /dev/shm is small, and its
 * program may need all of it. */
static const char *parent_folder(void) {
    struct statvfs space;
    bool is_roomy =
        statvfs("/dev/shm", &space) == 0 && (uint64_t)space.f_bavail * space.f_frsize >= 2ull << 30;
    return !getenv("TMPDIR") && is_roomy && access("/dev/shm", W_OK) == 0 ? "/dev/shm" : temporary_folder();
}

/* A ledger's name begins with its pid. */
static void remove_folder(const char *path, bool spare_the_living) {
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!spare_the_living || !pid_is_alive((int)strtol(entry->d_name, NULL, 10)))
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder) closedir(folder);
    rmdir(path);
}

/* On NFS a folder's lock is seen only by the machine that holds it, and a pid means something only in its own
 * namespace. So a folder's name says where both hold, and only a run from there may judge it abandoned. */
static const char *own_prefix(struct arena *arena) {
    struct stat namespace = {0};
    char host[HOST_NAME_MAX + 1] = "";
    const char *boot = file_read(arena, "/proc/sys/kernel/random/boot_id", 64);
    stat("/proc/self/ns/pid", &namespace);
    gethostname(host, sizeof host - 1);
    uint64_t place = hash_number(hash_text(0, boot ? boot : host), namespace.st_ino);
    return arena_format(arena, LEDGER_FOLDER_PREFIX "%016" PRIx64 ".", place);
}

static void remove_abandoned(struct arena *arena, const char *parent) {
    enum { SETTLED_SECONDS = 5 }; /* A new folder is not locked at once. */
    glob_t found;
    if (glob(arena_format(arena, "%s/%s??????", parent, own_prefix(arena)), GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        int fd = open(found.gl_pathv[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0) continue;
        if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            time(NULL) - status.st_mtime > SETTLED_SECONDS && flock(fd, LOCK_SH | LOCK_NB) == 0)
            remove_folder(found.gl_pathv[i], true);
        close(fd);
    }
    globfree(&found);
}

bool workspace_create(struct workspace *workspace, struct arena *arena) {
    char parent[PATH_MAX];
    /* Both, since what is left in /dev/shm can be the very reason why it is no longer chosen. */
    if (!getenv("TMPDIR")) remove_abandoned(arena, "/dev/shm");
    remove_abandoned(arena, temporary_folder());
    if (realpath(parent_folder(), parent)) {
        workspace->path = arena_format(arena, "%s/%sXXXXXX", parent, own_prefix(arena));
        if (mkdtemp(workspace->path) && chmod(workspace->path, S_IRWXU) == 0 && /* Whatever the umask. */
            (workspace->fd = open(workspace->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0) {
            flock(workspace->fd, LOCK_EX);
            return true;
        }
    }
    return fail("cannot make a folder in %s: %s. Set TMPDIR to a writable folder", parent_folder(),
                strerror(errno));
}

void workspace_remove(struct workspace *workspace) {
    remove_folder(workspace->path, false);
    close(workspace->fd);
}
