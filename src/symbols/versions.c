#include "symbols/versions.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>

#include "base/files.h"

enum { LONGEST_LISTING_BYTES = 1 << 20 };

/* NAME-VERSION.dist-info/RECORD lists a package's files, each from the folder of packages. */
const char *package_version(struct arena *arena, const char *path) {
    SCRATCH_ARENA(scratch);
    char real[PATH_MAX];
    const char *end = realpath(path, real) ? strstr(real, "-packages/") : NULL, *version = NULL;
    if (!end) return NULL;
    end += strlen("-packages/");
    const char *entry = arena_format(&scratch, "%s,", end);
    glob_t listings;
    if (glob(arena_format(&scratch, "%.*snvidia*-*.dist-info/RECORD", (int)(end - real), real), 0, NULL,
             &listings) != 0)
        return NULL;
    for (size_t i = 0; !version && i < listings.gl_pathc; i++) {
        const char *files = file_read(&scratch, listings.gl_pathv[i], LONGEST_LISTING_BYTES);
        if (!files || !strstr(files, entry)) continue;
        char *folder = arena_copy_part(&scratch, listings.gl_pathv[i],
                                       strlen(listings.gl_pathv[i]) - strlen(".dist-info/RECORD"));
        version = arena_copy(arena, strrchr(folder, '-') + 1);
    }
    globfree(&listings);
    return version;
}
