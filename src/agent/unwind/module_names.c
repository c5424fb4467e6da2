#include "agent/unwind/module_names.h"

#include "base/text.h"

static bool starts_with_any(const char *path, const char *const *prefixes) {
    while (*prefixes && !text_starts_with(path_file_name(path), *prefixes)) prefixes++;
    return *prefixes;
}

bool module_name_is_driver(const char *path) {
    static const char *const prefixes[] = {"libcuda.", "libcudadebugger.", "libnvidia-", "libnvrm_", NULL};
    return starts_with_any(path, prefixes);
}

/* The two extensions may have libffi linked into them. */
bool module_name_is_foreign_calls(const char *path) {
    static const char *const prefixes[] = {"libffi.", "libffi-", "_ctypes.", "_cffi_backend.", NULL};
    return starts_with_any(path, prefixes);
}
