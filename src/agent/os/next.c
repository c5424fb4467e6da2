/* Looks up every NEXT at start-up. The linker gathers them in one section. */
#include <dlfcn.h>

#include "agent/agent.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names.
extern struct next_symbol __start_culeak_next[] __attribute__((visibility("hidden"))),
    __stop_culeak_next[] __attribute__((visibility("hidden")));

__attribute__((constructor)) static void find_next_symbols(void) {
    bool entered = agent_enter();
    for (struct next_symbol *next = __start_culeak_next; next < __stop_culeak_next; next++)
        if (!next->address && !agent_next_symbol(&next->address, next->name)) dlerror();
    if (entered) agent_leave();
}
