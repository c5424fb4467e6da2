#include "agent/cuda/callers.h"

#include <string.h>

#include "agent/os/ledger_writer.h"
#include "agent/unwind/stacks.h"

static bool find_caller(const struct ledger_frame *frame, void *id) {
    const struct ledger_module *module = frame->module ? ledger_row(LEDGER_MODULES, frame->module) : NULL;
    if (module && (module->maker == MAKER_CUDART || module->maker == MAKER_CULEAK)) return true;
    if (module && module->maker == MAKER_OTHER && !strstr(ledger_at(module->path), "-packages/"))
        *(uint32_t *)id = frame->module;
    return false;
}

static uint32_t own_module_of(uint32_t id) {
    const struct ledger_site *site = ledger_site(id);
    uint32_t module = 0;
    bool is_cudarts =
        site->flags & SITE_VIA_CUDART && (site->kind == KIND_LIBRARY || site->kind == KIND_MODULE);
    if (!is_cudarts) stacks_each_frame(site->stack, find_caller, &module);
    return module;
}

bool callers_is_own(uint32_t site) { return own_module_of(site); }

const struct module *callers_own_module(uint32_t site) {
    uint32_t id = own_module_of(site);
    size_t count;
    const struct module *modules = modules_all(&count);
    for (size_t i = 0; id && i < count; i++)
        if (modules[i].id == id && modules[i].span.end) return &modules[i];
    return NULL;
}
