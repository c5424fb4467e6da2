#include "agent/process/python_path.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/loader/exports.h"

static bool is_wanted;

/* Even if recording then fails, since the script may import the package. */
void python_path_init(void) { is_wanted = true; }

struct search {
    uintptr_t caller;
    bool is_python;
};

static int check_caller(struct dl_phdr_info *info, size_t size, void *state) {
    struct search *search = state;
    struct module module = {
        .bias = info->dlpi_addr, .headers = info->dlpi_phdr, .header_count = info->dlpi_phnum};
    for (const ElfW(Phdr) *header = module.headers; header < module.headers + module.header_count; header++) {
        if (header->p_type != PT_LOAD || search->caller - (module.bias + header->p_vaddr) >= header->p_memsz)
            continue;
        search->is_python = exports_find(&module, "Py_IsInitialized");
        return 1;
    }
    return 0;
}

/* The package lies beside the agent, which may have been loaded through a link. */
static char *with_package(char *users) {
    static char usual[4 * PATH_MAX];
    size_t size_bytes = PATH_MAX + sizeof "python:" + (users ? strlen(users) : 0);
    char *path = size_bytes <= sizeof usual ? usual : os_map(size_bytes);
    Dl_info self;
    if (!path || !dladdr((void *)with_package, &self) || !realpath(self.dli_fname, path)) return users;
    char *end = os_put_text((char *)path_file_name(path), "python");
    if (strchr(path, ':')) return users;
    if (users && *users) os_put_text(os_put_text(end, ":"), users);
    return path;
}

/* Allocators and sanitizers call getenv before anything can be looked up. */
static char *from_environment(const char *name) {
    for (char **entry = environ; entry && *entry; entry++) {
        size_t at = 0;
        while (name[at] && name[at] == (*entry)[at]) at++;
        if (at && !name[at] && (*entry)[at] == '=') return *entry + at + 1;
    }
    return NULL;
}

EXPORT char *getenv(const char *name) {
    if (!agent_is_constructed) return from_environment(name);
    char *value = NEXT(getenv)(name);
    if (!is_wanted || strcmp(name, "PYTHONPATH") != 0) return value;
    struct search search = {arch_strip_return_address((uintptr_t)__builtin_return_address(0)), false};
    dl_iterate_phdr(check_caller, &search);
    return search.is_python ? with_package(value) : value;
}
