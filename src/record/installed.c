/* Tells a package manager's files from those built on this machine. In doubt, a file is the user's own. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "catalog/runtimes.h"
#include "record/extract.h"
#include "symbols/packages.h"

static bool is_in_conda_prefix(const char *file) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    for (char *slash; (slash = strrchr(path, '/')) && slash != path;) {
        bool is_package_folder = text_is_one_of(slash, "/lib /bin /libexec");
        *slash = '\0';
        char marker[PATH_MAX + 16];
        if (is_package_folder && snprintf(marker, sizeof marker, "%s/conda-meta", path) > 0 &&
            access(marker, F_OK) == 0)
            return true;
    }
    return false;
}

bool path_is_installed(const char *given) {
    char path[PATH_MAX];
    if (!realpath(given, path)) snprintf(path, sizeof path, "%s", given);
    return is_in_package_folder(path) || is_in_conda_prefix(path) || packages_have_file(path);
}

/* A relative name may mean another file here than it did in the program. */
bool script_is_listed(const char *given) {
    char path[PATH_MAX];
    return given && *given == '/' && !is_installed_script(given) && realpath(given, path) &&
           packages_have_file(path);
}
