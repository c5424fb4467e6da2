#include "agent/sites/piles.h"

#include "agent/sites/sites.h"

/* So a pile has at least 8 times its first size, and 512 KiB or 8 handles. */
enum { DOUBLINGS = 3, LEAST_BYTES = 64 << 10, MAX_PILES = 1024 };

static struct level {
    uint16_t digits : 7, doublings : 2, has_large_blocks : 1;
} * levels; /* By site. Threads may race here, and then a doubling is missed or noticed twice. */

/* The latest so many. */
static struct ring { uint32_t sites[MAX_PILES], count; } piles, large;

static void (*observer)(void);
bool piles_are_watched;

static void add(struct ring *ring, uint32_t site) {
    STORE(ring->sites[(ADD(ring->count, 1) - 1) % MAX_PILES], site);
}

static const uint32_t *sites_in(const struct ring *ring, size_t *count) {
    *count = LOAD(ring->count) < MAX_PILES ? ring->count : MAX_PILES;
    return ring->sites;
}

void piles_watch(void (*notify)(void)) {
    observer = notify;
    piles_are_watched = true;
    if (!levels) STORE(levels, os_map((MAX_SITES + 1ul) * sizeof *levels));
}

/* No variable holds what NVIDIA's code allocates for itself, directly or with new. */
static bool is_nvidias_block(const struct ledger_site *site) {
    enum { INNERMOST_FRAMES = 2 };
    uint32_t id = site->kind == KIND_HOST ? site->stack : 0;
    for (int depth = 0; id && depth < INNERMOST_FRAMES; depth++) {
        const struct ledger_node *node = ledger_row(LEDGER_NODES, id);
        uint32_t module = ((const struct ledger_frame *)ledger_row(LEDGER_FRAMES, node->frame))->module;
        if (module &&
            ((const struct ledger_module *)ledger_row(LEDGER_MODULES, module))->maker == MAKER_NVIDIA)
            return true;
        id = node->parent;
    }
    return false;
}

void piles_note_doubling(uint32_t id) {
    struct level *level = LOAD(levels) ? &levels[id] : NULL;
    const struct ledger_site *site = ledger_site(id);
    bool is_memory = level && kind_is_memory(site->kind);
    int64_t size = is_memory ? site->bytes : site->count;
    if (!level || size < (is_memory ? LEAST_BYTES : 1)) return;
    unsigned digits = 64 - (unsigned)__builtin_clzll((uint64_t)size);
    bool is_newly_large =
        site->kind == KIND_HOST && size >= PILES_LARGE_BLOCK_BYTES * site->count && !level->has_large_blocks;
    if ((digits <= level->digits && !is_newly_large) || site->flags & SITE_POOL_SEGMENT ||
        kind_has(site->kind, KIND_REQUESTED | KIND_HOST_HANDLE) || site->under || is_nvidias_block(site))
        return;
    if (is_newly_large) {
        level->has_large_blocks = true;
        add(&large, id);
    }
    if (digits <= level->digits) return;
    if (level->digits && level->doublings < DOUBLINGS && ++level->doublings == DOUBLINGS) add(&piles, id);
    level->digits = digits % 128;
    if (level->doublings == DOUBLINGS) observer();
}

const uint32_t *piles_all(size_t *count) { return sites_in(&piles, count); }
const uint32_t *piles_with_large_blocks(size_t *count) { return sites_in(&large, count); }

void piles_reset_in_child(void) {
    os_unmap(levels);
    levels = NULL;
    piles.count = large.count = 0;
    if (observer) piles_watch(observer);
}
