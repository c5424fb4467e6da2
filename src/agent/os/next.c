#include "agent/os/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/os/arch.h"

/* The linker gathers every NEXT in one section. */
// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names.
extern struct next_symbol __start_culeak_next[] __attribute__((visibility("hidden"))),
    __stop_culeak_next[] __attribute__((visibility("hidden")));

void *agent_real_dlsym(void) {
    static void *real;
    if (UNLIKELY(!real)) {
        void *found = dlvsym(RTLD_NEXT, "dlsym", ARCH_OLDEST_GLIBC);
        real = found ? found : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    }
    return real;
}

void *(*next_when_late)(const char *name);

NOINLINE void *agent_dlsym(void *handle, const char *name) {
    void *found = handle == RTLD_NEXT && agent_is_late() ? next_when_late(name) : NULL;
    if (!found) found = ((void *(*)(void *, const char *))agent_real_dlsym())(handle, name);
    __asm__ volatile("" ::: "memory"); /* A tail call would make our caller dlsym's. */
    return found;
}

/* Before glibc 2.36, RTLD_NEXT gives a function's oldest version. These hooked ones have two. */
static void *present_version(const char *name, void *found) {
    static const char *const versions[][2] = {
        {"posix_spawn", "GLIBC_2.15"}, {"posix_spawnp", "GLIBC_2.15"}, {"quick_exit", "GLIBC_2.24"}};
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (strcmp(name, versions[i][0]) != 0 || found != dlvsym(RTLD_NEXT, name, ARCH_OLDEST_GLIBC))
            continue;
        void *present = dlvsym(RTLD_NEXT, name, versions[i][1]);
        if (present) return present;
        dlerror();
    }
    return found;
}

void *agent_next_symbol(void **cache, const char *name) {
    int saved_errno = errno;
    *cache = present_version(name, agent_dlsym(RTLD_NEXT, name));
    errno = saved_errno;
    return *cache;
}

void next_find_all(void) {
    for (struct next_symbol *next = __start_culeak_next; next < __stop_culeak_next; next++)
        if (!next->address && !agent_next_symbol(&next->address, next->name)) dlerror();
}
