/* The other side of culeak.h. */
#include <culeak.h>

#include "agent/growth/cycles.h"
#include "agent/handles/resources.h"
#include "agent/heap/sampling.h"
#include "agent/pools/pieces.h"
#include "agent/python/module.h"
#include "agent/scan/snapshot.h"
#include "agent/sites/blocks.h"
#include "agent/sites/sites.h"

static void mark(const char *name) {
    if (!agent_enter()) return;
    cycles_end(SERIES_MARK, name && *name ? name : "mark");
    agent_leave();
}

static int snapshot(const char *path) { return snapshot_take(path, false); }

static void ignore(const void *resource) {
    if (!resource || !agent_enter()) return;
    const uint32_t *entry = blocks_entry_at((uintptr_t)resource);
    struct block block = entry ? blocks_decode(entry, (uintptr_t)resource) : (struct block){0};
    if (!resources_ignore((uintptr_t)resource) && block.site) {
        uint32_t site = block.site;
        block.site = sites_move_to_twin(site, SITE_IGNORED, block.size_bytes);
        sampling_move_rest(site, block.site, block.size_bytes);
        if (block.site) blocks_insert(block);
    }
    agent_leave();
}

static void pool_free(const void *address) { pieces_remove(KIND_POOLED, (uintptr_t)address); }

static void pool_alloc(const void *address, size_t size_bytes) {
    static struct call call = {"culeak_pool_alloc", "culeak_pool_free", 0, 0};
    pieces_add(CALLER, &call, &(struct piece){KIND_POOLED, (uintptr_t)address, size_bytes, -1, 0});
}

EXPORT long fpathconf(int fd, int name) {
    static const struct culeak_interface interface = {sizeof interface, mark,       snapshot,
                                                      ignore,           pool_alloc, pool_free};
    /* Python refuses a negative descriptor, so its module asks with the largest. */
    if (fd == INT32_MAX && name == CULEAK_INTERFACE_QUERY) module_fill_in(CALLER);
    if (fd != -1 || name != CULEAK_INTERFACE_QUERY || !agent_enter()) return NEXT(fpathconf)(fd, name);
    agent_leave();
    return (long)&interface;
}
