#include "record/constructors.h"

/* A smaller program's snapshot is quick as it is. The count never falls, but a library that is loaded later
 * must not change how an earlier one's sites are kept. So it is of each library alone. */
enum { MANY_SITES = 1000 };

/* Only a library that was never unloaded counts as installed, since its constructors ran once. */
enum module_role { MODULE_UNASKED, MODULE_LOADER, MODULE_LOCAL, MODULE_INSTALLED, MODULE_OTHER };

static enum module_role role_of(struct copier *copier, uint32_t id) {
    struct ledger_module module;
    if (!LEDGER_READ(copier->ledger, LEDGER_MODULES, id, &module)) return MODULE_LOCAL;
    if (module.maker == MAKER_LOADER) return MODULE_LOADER;
    const char *path = ledger_text(copier->ledger, module.path);
    if (!path || (module.maker == MAKER_OTHER && !path_is_installed(path))) return MODULE_LOCAL;
    return module.maker == MAKER_OTHER && !module.unloads ? MODULE_INSTALLED : MODULE_OTHER;
}

/* By node: the library whose constructor it lies beneath, with none of the user's code in between; or 0. */
static const uint32_t *find_libraries(struct copier *copier, struct arena *arena, uint32_t last_node,
                                      uint32_t last_module) {
    const uint32_t in_loader = UINT32_MAX;
    uint32_t *libraries = ARENA_NEW(arena, uint32_t, last_node + 1ul);
    uint8_t *roles = ARENA_NEW(arena, uint8_t, last_module + 1ul);
    struct ledger_node node;
    for (uint32_t id = 1; id <= last_node && ledger_read_node(copier->ledger, id, &node); id++) {
        uint32_t module = ledger_module_of(copier->ledger, node.frame), outer = libraries[node.parent];
        if (!module || module > last_module) continue;
        if (!roles[module]) roles[module] = role_of(copier, module);
        if (roles[module] == MODULE_LOADER)
            libraries[id] = in_loader;
        else if (outer == in_loader)
            libraries[id] = roles[module] == MODULE_INSTALLED ? module : 0;
        else if (roles[module] != MODULE_LOCAL)
            libraries[id] = outer;
    }
    for (uint32_t id = 1; id <= last_node; id++)
        if (libraries[id] == in_loader) libraries[id] = 0;
    return libraries;
}

void constructors_sum_sites(struct extractor *extractor) {
    SCRATCH_ARENA(scratch);
    struct copier *copier = &extractor->copier;
    if (copier->site_count < MANY_SITES) return;
    uint32_t last_node = ledger_last(copier->ledger, LEDGER_NODES),
             last_module = ledger_last(copier->ledger, LEDGER_MODULES);
    const uint32_t *of_node = find_libraries(copier, &scratch, last_node, last_module);
    uint32_t *of_site = ARENA_NEW(copier->scratch, uint32_t, copier->site_count + 1ul),
             *site_counts = ARENA_NEW(&scratch, uint32_t, last_module + 1ul);
    struct ledger_site site;
    for (uint32_t id = 1; id <= copier->site_count; id++)
        if (ledger_read_site(copier->ledger, id, &site) && site.kind == KIND_HOST &&
            site.stack <= last_node && !(site.flags & (SITE_EMERGENCY_POOL | SITE_IGNORED)))
            site_counts[of_site[id] = of_node[site.stack]]++;
    ARRAY_EACH(result, extractor->results)
        if (result->reach <= REACH_INDIRECT) of_site[result->site] = 0;
    for (uint32_t id = 1; id <= copier->site_count; id++) {
        if (site_counts[of_site[id]] < MANY_SITES) of_site[id] = 0;
        if (of_site[id] && extractor->interest[id]) extractor->interest[id] = INTEREST_SUM;
    }
    extractor->constructors = of_site;
}
