#include "agent/sites/blocks.h"

#include "agent/os/dense.h"
#include "agent/os/recording.h"

struct block_window **blocks_groups[BLOCK_GROUPS];
HOT_DATA uint32_t blocks_site_base;
HOT_DATA uint8_t blocks_generation = 1;

static void *install(void **slot, size_t size_bytes) {
    void *present = LOAD(*slot), *fresh = present ? NULL : os_map(size_bytes);
    if (!fresh) return present;
    if (__atomic_compare_exchange_n(slot, &present, fresh, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    os_unmap(fresh);
    return present;
}

/* A heap that has nearly filled one stretch will most likely fill the next too. */
static bool is_dense(const struct block_window *window, size_t first_page) {
    size_t used = 0;
    for (size_t i = 0; window && i < BLOCK_STRETCH_PAGES; i++)
        used += window->used_pages[first_page + i] != 0;
    return used >= BLOCK_STRETCH_PAGES * 3 / 4;
}

void blocks_begin_stretch(struct block_window *window, size_t page) {
    if (page && is_dense(window, page - BLOCK_STRETCH_PAGES)) dense_use_huge_pages(window, sizeof *window);
}

struct block_window *blocks_add_window(uintptr_t address) {
    uintptr_t window = address >> BLOCK_WINDOW_BITS;
    if (window >> BLOCK_GROUP_BITS >= BLOCK_GROUPS) {
        agent_gap(GAP_NO_MEMORY, "an address wider than 48 bits");
        return NULL;
    }
    void **group =
        install((void **)&blocks_groups[window >> BLOCK_GROUP_BITS], sizeof(void *) << BLOCK_GROUP_BITS);
    struct block_window *added =
        group ? install(&group[window % (1 << BLOCK_GROUP_BITS)], sizeof(struct block_window)) : NULL;
    uintptr_t span = (uintptr_t)1 << BLOCK_WINDOW_BITS;
    if (added && (is_dense(blocks_window(address - span), sizeof added->used_pages - BLOCK_STRETCH_PAGES) ||
                  is_dense(blocks_window(address + span), 0)))
        dense_use_huge_pages(added, sizeof *added);
    return added;
}

void blocks_each_window(void (*visit)(struct block_window *window, uintptr_t start, void *state),
                        void *state) {
    for (uintptr_t group = 0; group < BLOCK_GROUPS; group++)
        for (uintptr_t i = 0; blocks_groups[group] && i < 1 << BLOCK_GROUP_BITS; i++)
            if (blocks_groups[group][i])
                visit(blocks_groups[group][i], (group << BLOCK_GROUP_BITS | i) << BLOCK_WINDOW_BITS, state);
}

void blocks_disown(uint32_t site_count) {
    blocks_site_base += site_count;
    blocks_generation = blocks_generation % UINT8_MAX + 1;
}
