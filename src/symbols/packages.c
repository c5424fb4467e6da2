/* An installer writes NAME-VERSION.dist-info/RECORD beside a package. It lists the package's files, each from
 * the folder that both are in. */
#include "symbols/packages.h"

#include <dirent.h>
#include <fnmatch.h>

#include "base/files.h"
#include "base/keys.h"

enum { LONGEST_LISTING_BYTES = 16 << 20 };
#define SUFFIX ".dist-info"

/* Every checkpoint of every process asks about the same folders, so each is read once. */
struct catalogue {
    const char *names; /* The pattern of the packages that are read. */
    struct arena arena;
    struct map folders, package_by_file;
};

static void read_listing(struct catalogue *catalogue, const char *folder, const char *name) {
    SCRATCH_ARENA(scratch);
    const char *line = file_read(&scratch, arena_format(&scratch, "%s/%s/RECORD", folder, name),
                                 LONGEST_LISTING_BYTES),
               *package = arena_copy_part(&catalogue->arena, name, strlen(name) - strlen(SUFFIX));
    for (; line && *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *path = arena_format(&scratch, "%s/%.*s", folder, (int)strcspn(line, ",\n"), line);
        *map_at_text(&catalogue->arena, &catalogue->package_by_file, path) = (uintptr_t)package;
    }
}

static void read_folder(struct catalogue *catalogue, const char *folder) {
    uint64_t *is_read = map_at_text(&catalogue->arena, &catalogue->folders, folder);
    DIR *entries = *is_read ? NULL : opendir(folder);
    *is_read = true;
    if (!entries) return;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (fnmatch(catalogue->names, entry->d_name, 0) == 0) read_listing(catalogue, folder, entry->d_name);
    closedir(entries);
}

/* NAME-VERSION, or NULL. */
static const char *package_of(struct catalogue *catalogue, const char *path) {
    SCRATCH_ARENA(scratch);
    char *folder = arena_copy(&scratch, path), *slash;
    while (!map_get_text(&catalogue->package_by_file, path) && (slash = strrchr(folder, '/'))) {
        *slash = '\0';
        read_folder(catalogue, folder);
    }
    return (const char *)(uintptr_t)map_get_text(&catalogue->package_by_file, path);
}

bool packages_have_file(const char *path) {
    static struct catalogue all = {.names = "*-*" SUFFIX};
    return package_of(&all, path);
}

const char *packages_nvidia_version(struct arena *arena, const char *path) {
    static struct catalogue nvidias = {.names = "nvidia*-*" SUFFIX};
    const char *package = package_of(&nvidias, path);
    return package ? arena_copy(arena, strrchr(package, '-') + 1) : NULL;
}
