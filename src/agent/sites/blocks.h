/* The shadow table: the site and size of each live host block, found by address with no lock.
 *
 * Each 32 bytes of address space have one 32-bit entry. The hooks ask for enough that no two blocks start in
 * the same 32 bytes, whatever the allocator. A block too large for the size field spans further entries,
 * which hold its size. The table is private memory, so fork copies it lazily. Safe anywhere. */
#pragma once

#include "agent/os/os.h"

enum {
    BLOCK_GRANULE_BITS = 5,
    BLOCK_WINDOW_BITS = 26,
    BLOCK_WINDOW_ENTRIES = 1 << (BLOCK_WINDOW_BITS - BLOCK_GRANULE_BITS),
    BLOCK_PAGE_ENTRIES = 1024,
    BLOCK_STRETCH_PAGES = 512, /* As large as a huge page. */
    BLOCK_GROUP_BITS = 11,
    BLOCK_GROUPS = 1 << (48 - BLOCK_WINDOW_BITS - BLOCK_GROUP_BITS),
    BLOCK_SIZE_FOLLOWS = 63,
    BLOCK_SIZE_BITS = 30,
};

/* An entry is 0, or site << 8 | offset in words << 6 | size, or BLOCK_SIZE_PART with 30 bits of a size. */
#define BLOCK_SIZE_PART 0x80000000u
#define BLOCK_SIZE_CONTINUES 0x40000000u

struct block_window {
    uint8_t used_pages[BLOCK_WINDOW_ENTRIES / BLOCK_PAGE_ENTRIES]; /* 0, or the last writer's generation. */
    uint8_t covered_pages[BLOCK_WINDOW_ENTRIES / BLOCK_PAGE_ENTRIES]; /* The scan's own, like `marks`. */
    uint32_t entries[BLOCK_WINDOW_ENTRIES + 2]; /* The last block's size may spill over. */
    uint8_t marks[BLOCK_WINDOW_ENTRIES];
};

extern struct block_window **blocks_groups[BLOCK_GROUPS];

/* Entries hold sites plus this. Those at or below it were inherited from a parent process. */
extern uint32_t blocks_site_base;

/* Changes with each fork, and is never 0. */
extern uint8_t blocks_generation;

/* Whether a block may have been made there since the fork. */
ALWAYS_INLINE bool blocks_has_own(const struct block_window *window, size_t page) {
    return window->used_pages[page] == blocks_generation;
}

struct block {
    uintptr_t address;
    size_t size_bytes;
    uint32_t site; /* 0 if inherited. */
};

struct block_window *blocks_add_window(uintptr_t address);
void blocks_begin_stretch(struct block_window *window, size_t page);

ALWAYS_INLINE struct block_window *blocks_window(uintptr_t address) {
    uintptr_t window = address >> BLOCK_WINDOW_BITS;
    if (UNLIKELY(window >> BLOCK_GROUP_BITS >= BLOCK_GROUPS)) return NULL;
    struct block_window **group = LOAD(blocks_groups[window >> BLOCK_GROUP_BITS]);
    return LIKELY(group) ? LOAD(group[window % (1 << BLOCK_GROUP_BITS)]) : NULL;
}

ALWAYS_INLINE size_t blocks_entry_index(uintptr_t address) {
    return (address >> BLOCK_GRANULE_BITS) % BLOCK_WINDOW_ENTRIES;
}
ALWAYS_INLINE bool blocks_is_start(uint32_t entry) { return (int32_t)entry > 0; }

/* `granule` is any address in the 32 bytes that the entry stands for. */
ALWAYS_INLINE struct block blocks_decode(const uint32_t *entry, uintptr_t granule) {
    uint32_t site = *entry >> 8;
    /* Without a branch, since sizes come in no order that a processor could predict. */
    uint32_t follows = ((*entry & BLOCK_SIZE_FOLLOWS) + 1) / (BLOCK_SIZE_FOLLOWS + 1);
    uint32_t part = entry[follows] & (BLOCK_SIZE_FOLLOWS | (-follows & ~BLOCK_SIZE_PART));
    size_t size_bytes = part;
    if (UNLIKELY(part & BLOCK_SIZE_CONTINUES))
        size_bytes = (part & ~BLOCK_SIZE_CONTINUES) | (size_t)(entry[2] & ~BLOCK_SIZE_PART)
                                                          << BLOCK_SIZE_BITS;
    return (struct block){(granule & -(1 << BLOCK_GRANULE_BITS)) + (uintptr_t)(*entry >> 6 & 3) * 8,
                          size_bytes, site > blocks_site_base ? site - blocks_site_base : 0};
}

/* The entry of the block that starts exactly here, or NULL. */
ALWAYS_INLINE uint32_t *blocks_entry_at(uintptr_t address) {
    struct block_window *window = blocks_window(address);
    if (UNLIKELY(!window)) return NULL;
    uint32_t *entry = &window->entries[blocks_entry_index(address)];
    return blocks_is_start(*entry) && (uintptr_t)(*entry >> 6 & 3) * 8 == address % 32 ? entry : NULL;
}

ALWAYS_INLINE bool blocks_insert(struct block block) {
    struct block_window *window = blocks_window(block.address);
    if (UNLIKELY(!window) && !(window = blocks_add_window(block.address))) return false;
    size_t index = blocks_entry_index(block.address), page = index / BLOCK_PAGE_ENTRIES;
    if (UNLIKELY(!blocks_has_own(window, page))) {
        if (page % BLOCK_STRETCH_PAGES == 0 && !window->used_pages[page]) blocks_begin_stretch(window, page);
        window->used_pages[page] = blocks_generation;
    }
    uint32_t *entry = &window->entries[index];
    /* For a small block this goes to its own entry, and is overwritten. */
    size_t size_bytes = block.size_bytes, follows = (BLOCK_SIZE_FOLLOWS - 1 - size_bytes) >> 63;
    entry[follows] = BLOCK_SIZE_PART | (uint32_t)(size_bytes % (1u << BLOCK_SIZE_BITS));
    if (UNLIKELY(size_bytes >> BLOCK_SIZE_BITS)) {
        entry[1] |= BLOCK_SIZE_CONTINUES;
        entry[2] = BLOCK_SIZE_PART | (uint32_t)(size_bytes >> BLOCK_SIZE_BITS);
    }
    size_bytes = (size_bytes | -follows) & BLOCK_SIZE_FOLLOWS;
    STORE(*entry, (block.site + blocks_site_base) << 8 | (uint32_t)(block.address % 32 / 8) << 6 |
                      (uint32_t)size_bytes);
    return true;
}

/* The size parts stay behind: nothing reads them without their block's first entry. */
ALWAYS_INLINE bool blocks_remove(uintptr_t address, struct block *block) {
    uint32_t *entry = blocks_entry_at(address);
    if (UNLIKELY(!entry)) return false;
    *block = blocks_decode(entry, address);
    STORE(*entry, 0);
    return true;
}

/* Calls `visit` on each window in order of address. */
void blocks_each_window(void (*visit)(struct block_window *window, uintptr_t start, void *state),
                        void *state);

/* After fork: the blocks of these sites are the parent's. */
void blocks_disown(uint32_t site_count);
