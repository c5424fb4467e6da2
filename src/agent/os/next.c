/* Looks up every NEXT at start-up. The linker gathers them in one section. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/os/arch.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names.
extern struct next_symbol __start_culeak_next[] __attribute__((visibility("hidden"))),
    __stop_culeak_next[] __attribute__((visibility("hidden")));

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

__attribute__((constructor)) static void find_next_symbols(void) {
    bool entered = agent_enter();
    for (struct next_symbol *next = __start_culeak_next; next < __stop_culeak_next; next++)
        if (!next->address && !agent_next_symbol(&next->address, next->name)) dlerror();
    if (entered) agent_leave();
}
