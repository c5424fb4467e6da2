#include "record/descriptors.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/keys.h"

static DIR *open_list(int pid) {
    SCRATCH_ARENA(arena);
    return opendir(arena_format(&arena, "/proc/%d/fd", pid));
}

/* Since Linux 6.2 the folder's size is the count, which spares a server's thousands of entries. */
int64_t descriptors_count(int pid) {
    DIR *list = open_list(pid);
    if (!list) return -1;
    struct stat folder;
    int64_t count = fstat(dirfd(list), &folder) == 0 ? folder.st_size : 0;
    if (!count)
        for (const struct dirent *entry; (entry = readdir(list));) count += *entry->d_name != '.';
    closedir(list);
    return count;
}

static text_array targets_of(struct arena *arena, int pid) {
    text_array targets = {0};
    DIR *list = open_list(pid);
    char target[PATH_MAX];
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        ssize_t length = readlinkat(dirfd(list), entry->d_name, target, sizeof target);
        if (length > 0) *ARRAY_ADD(arena, targets) = arena_copy_part(arena, target, (size_t)length);
    }
    if (list) closedir(list);
    return targets;
}

static void tally(struct arena *arena, struct map *counts, const char *name, struct commonest_file *best) {
    int64_t count = (int64_t)++ * map_at_text(arena, counts, name);
    if (count <= best->count) return;
    best->count = count;
    snprintf(best->name, sizeof best->name, "%s", name);
}

struct commonest_file descriptors_commonest(int pid) {
    SCRATCH_ARENA(arena);
    struct commonest_file file = {0}, folder = {0};
    struct map counts = {0};
    text_array targets = targets_of(&arena, pid);
    ARRAY_EACH(link, targets) {
        const char *target = *link, *slash = strrchr(target, '/');
        bool is_numbered = text_starts_with(target, "socket:") || text_starts_with(target, "pipe:");
        tally(&arena, &counts, is_numbered ? arena_copy_part(&arena, target, strcspn(target, ":")) : target,
              &file);
        if (*target == '/')
            tally(&arena, &counts, arena_format(&arena, "%.*s/*", (int)(slash - target), target), &folder);
    }
    return folder.count > 2 * file.count ? folder : file;
}

const char *descriptors_gpu_file(struct arena *arena, int pid) {
    SCRATCH_ARENA(scratch);
    text_array targets = targets_of(&scratch, pid);
    /* The path is longer if the process has a root of its own. */
    ARRAY_EACH(target, targets)
        if (strstr(*target, "/dev/nvidia")) return arena_copy(arena, strstr(*target, "/dev/nvidia"));
    return NULL;
}
