#include "record/cgroup.h"

#include <stdlib.h>

#include "base/files.h"

struct cgroup_files {
    const char *limit, *usage, *cache_fields[2];
};
static const struct cgroup_files version_1 = {"memory.limit_in_bytes",
                                              "memory.usage_in_bytes",
                                              {"\ntotal_active_file ", "\ntotal_inactive_file "}},
                                 version_2 = {
                                     "memory.max", "memory.current", {"\nactive_file ", "\ninactive_file "}};

static const char *read_in(struct arena *arena, const char *folder, const char *name) {
    const char *text = file_read(arena, arena_format(arena, "%s/%s", folder, name), 8192);
    return text ? text : "";
}

/* For no limit, version 2 says "max" and version 1 a huge number. */
static int64_t figure_of(const char *text) {
    int64_t figure = strtoll(text, NULL, 10);
    return figure > 0 && figure < INT64_C(1) << 56 ? figure : 0;
}

static bool lists_memory(struct arena *arena, const char *list) {
    return strstr(arena_format(arena, ",%s,", list), ",memory,");
}

/* A line is ID:CONTROLLERS:PATH. Where both versions are mounted, memory is the first's if it lists that. */
static const char *own_path(struct arena *arena, const struct cgroup_files **files) {
    char *rest = file_read(arena, "/proc/self/cgroup", 1 << 16);
    const char *unified = NULL;
    *files = &version_1;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && lists_memory(arena, controllers)) return line;
        if (line && !*controllers) unified = line;
    }
    *files = &version_2;
    return unified;
}

/* A line is ID PARENT DEVICE ROOT PLACE ... - TYPE SOURCE OPTIONS. In a container ROOT is often the cgroup
 * itself. */
static char *folder_in_mount(struct arena *arena, char *line, const char *path,
                             const struct cgroup_files *files, size_t *place_length) {
    char *type = strstr(line, files == &version_1 ? " - cgroup " : " - cgroup2 ");
    if (!type || (files == &version_1 && !lists_memory(arena, strrchr(type, ' ') + 1))) return NULL;
    for (int skipped = 0; skipped < 3; skipped++) strsep(&line, " ");
    const char *root = strsep(&line, " "), *place = strsep(&line, " ");
    size_t root_length = !place || text_is(root, "/") ? 0 : strlen(root);
    if (!place || strncmp(path, root, root_length) != 0 || (path[root_length] && path[root_length] != '/'))
        return NULL;
    *place_length = strlen(place);
    return arena_format(arena, "%s%s", place, text_is(path + root_length, "/") ? "" : path + root_length);
}

struct cgroup cgroup_find(struct arena *arena) {
    SCRATCH_ARENA(scratch);
    struct cgroup cgroup = {0};
    const char *path = own_path(&scratch, &cgroup.files);
    char *rest = path ? file_read(&scratch, "/proc/self/mountinfo", 1 << 20) : NULL, *folder = NULL;
    size_t place_length = 0;
    for (char *line; !folder && (line = strsep(&rest, "\n"));)
        folder = folder_in_mount(&scratch, line, path, cgroup.files, &place_length);
    while (folder) {
        if (figure_of(read_in(&scratch, folder, cgroup.files->limit)))
            *ARRAY_ADD(arena, cgroup.folders) = arena_copy(arena, folder);
        if (strlen(folder) <= place_length) break;
        *strrchr(folder, '/') = '\0';
    }
    return cgroup;
}

struct cgroup_memory cgroup_read(const struct cgroup *cgroup) {
    SCRATCH_ARENA(arena);
    struct cgroup_memory tightest = {0};
    ARRAY_EACH(folder, cgroup->folders) {
        const struct cgroup_files *files = cgroup->files;
        struct cgroup_memory level = {figure_of(read_in(&arena, *folder, files->limit)),
                                      figure_of(read_in(&arena, *folder, files->usage))};
        const char *statistics = read_in(&arena, *folder, "memory.stat");
        for (size_t i = 0; i < COUNT_OF(files->cache_fields); i++) {
            const char *field = strstr(statistics, files->cache_fields[i]);
            if (field) level.used_bytes -= figure_of(field + strlen(files->cache_fields[i]));
        }
        if (level.limit_bytes && (!tightest.limit_bytes || level.limit_bytes - level.used_bytes <
                                                               tightest.limit_bytes - tightest.used_bytes))
            tightest = level;
    }
    return tightest;
}
