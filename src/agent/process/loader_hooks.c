/* dlsym, dlopen and dlmopen are entered through assembly, which jumps to whatever a route_ function returns.
 */
#include <dlfcn.h>
#include <errno.h>

#include "agent/cuda/bindings.h"
#include "agent/growth/cycles.h"
#include "agent/heap/emergency_pool.h"
#include "agent/heap/other_allocators.h"
#include "agent/loader/deep_binding.h"
#include "agent/os/ledger_writer.h"
#include "agent/unwind/modules.h"

static THREAD_LOCAL void *answer;

static void *give_answer(void) { return answer; }

void *route_dlsym(void *handle, const char *name, void *unused, uintptr_t caller) {
    void *substitute;
    if (!name || tls.busy) return agent_real_dlsym();
    if (!(substitute = other_allocators_hook_for(handle, name)) &&
        !bindings_look_up(handle, name, caller, &substitute))
        return agent_real_dlsym();
    answer = substitute;
    return give_answer;
}

static void prepare_load(const char *path, int flags) {
    if (path && flags & RTLD_DEEPBIND && !(flags & RTLD_NOLOAD) && maker_of_module(path) != MAKER_NVIDIA)
        deep_binding_prepare(path);
}

void *route_dlopen(const char *path, int flags) {
    prepare_load(path, flags);
    return NEXT(dlopen);
}

void *route_dlmopen(Lmid_t namespace, const char *path, int flags) {
    if (namespace == LM_ID_BASE) {
        prepare_load(path, flags);
    } else if (path && agent_enter()) {
        agent_gap(GAP_BYPASSED, path);
        agent_leave();
    }
    return NEXT(dlmopen);
}

/* Open MPI tries dozens of plugins once each, and those must leave names for a library that is loaded again
 * and again. */
static bool is_early_unload(void) {
    enum { EARLY_UNLOADS = 16 };
    static unsigned first_unloads;
    return __atomic_fetch_add(&first_unloads, 1, __ATOMIC_RELAXED) < EARLY_UNLOADS;
}

EXPORT int dlclose(void *handle) {
    if (!agent_enter()) return NEXT(dlclose)(handle);
    struct link_map *library = handle; /* As dlinfo would say, without clearing a pending dlerror. */
    const struct module *module = library ? modules_find((uintptr_t)library->l_ld) : NULL;
    uint32_t id = module ? module->id : 0, unloads = module ? module_record(module)->unloads : 0;
    emergency_pool_prove();
    agent_leave();
    int result = NEXT(dlclose)(handle);
    if (!agent_enter()) return result;
    if (ledger->gaps & 1u << GAP_OWN_ALLOCATOR) modules_forget_unloaded();
    const struct ledger_module *record =
        id && id <= ledger_last(LEDGER_MODULES) ? ledger_row(LEDGER_MODULES, id) : NULL;
    if (record && record->unloads != unloads && (unloads || is_early_unload()))
        cycles_end(SERIES_LOAD, path_file_name(ledger_at(record->path)));
    agent_leave();
    return result;
}
