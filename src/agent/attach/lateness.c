#include "agent/attach/lateness.h"

#include <dlfcn.h>

#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"

static struct module program;

struct search {
    const char *name;
    void *found;
};

static int look_in(struct dl_phdr_info *info, size_t size, void *state) {
    struct search *search = state;
    struct module module = {
        .bias = info->dlpi_addr, .headers = info->dlpi_phdr, .header_count = info->dlpi_phnum};
    search->found = exports_find(&module, search->name);
    return search->found != NULL;
}

/* The program's handle stands for the global scope. */
static void *find_globally(const char *name) { return agent_dlsym(_r_debug.r_map, name); }

/* A program that is not position-independent gives an imported function an address of its own. That leads
 * through a word that will be patched, and so back to the hook. */
static void *find_definition(const char *name) {
    struct search search = {name, find_globally(name)};
    if (range_holds(program.span, (uintptr_t)search.found) && !exports_find(&program, name))
        dl_iterate_phdr(look_in, &search);
    return search.found;
}

void lateness_check(void) {
    if (!_r_debug.r_map || find_globally(LEDGER_ATTACH_SYMBOL)) return;
    dlerror();
    rebinding_describe(_r_debug.r_map->l_ld, &program);
    next_when_late = find_definition;
}
