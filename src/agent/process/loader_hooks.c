/* dlsym, dlopen and dlmopen are entered through assembly, which jumps to whatever a route_ function returns.
 */
#include <dlfcn.h>
#include <errno.h>

#include "agent/cuda/bindings.h"
#include "agent/growth/cycles.h"
#include "agent/heap/emergency_pool.h"
#include "agent/os/ledger_writer.h"
#include "agent/unwind/modules.h"

static THREAD_LOCAL void *answer;

static void *give_answer(void) { return answer; }

void *route_dlsym(void *handle, const char *name, void *unused, uintptr_t caller) {
    void *substitute;
    if (!name || tls.busy || !bindings_look_up(handle, name, caller, &substitute)) return agent_real_dlsym();
    answer = substitute;
    return give_answer;
}

static void note_bypass(const char *path) {
    if (!agent_enter()) return;
    agent_gap(GAP_BYPASSED, path);
    agent_leave();
}

void *route_dlopen(const char *path, int flags) {
    if (path && flags & RTLD_DEEPBIND && !(flags & RTLD_NOLOAD) && maker_of_module(path) != MAKER_NVIDIA)
        note_bypass(path);
    return NEXT(dlopen);
}

void *route_dlmopen(Lmid_t namespace, const char *path, int flags) {
    if (path && (namespace != LM_ID_BASE || flags & RTLD_DEEPBIND)) note_bypass(path);
    return NEXT(dlmopen);
}

EXPORT int dlclose(void *handle) {
    if (!agent_enter()) return NEXT(dlclose)(handle);
    struct link_map *library = handle; /* As dlinfo would say, without clearing a pending dlerror. */
    const struct module *module = library ? modules_find((uintptr_t)library->l_ld) : NULL;
    uint32_t id = module ? module->id : 0, unloads = module ? module_record(module)->unloads : 0;
    emergency_pool_prove();
    agent_leave();
    int result = NEXT(dlclose)(handle);
    if (id && agent_enter()) {
        const struct ledger_module *record = ledger_row(LEDGER_MODULES, id);
        if (record->unloads != unloads) cycles_end(SERIES_LOAD, path_file_name(ledger_at(record->path)));
        agent_leave();
    }
    return result;
}
