/* Recognises the usual reasons for a pointer into the middle of a block. The first four are Valgrind's. */
#include "agent/scan/state.h"

enum { WORD = sizeof(uintptr_t), MIN_ALIGNMENT = 32, MAX_ALIGNMENT = 4096 };

bool interior_is_vtable(const struct scan *scan, uintptr_t address) {
    return address && address % WORD == 0 && roots_is_in_module(scan, address) && os_is_readable(address) &&
           roots_is_in_module(scan, *(const uintptr_t *)address);
}

/* Either the word before says where the block starts, or nothing before was ever written. */
static bool is_aligned_copy(struct block block, uintptr_t value) {
    size_t offset = value - block.address, alignment = value & -value;
    if (alignment > MAX_ALIGNMENT) alignment = MAX_ALIGNMENT;
    if (alignment < MIN_ALIGNMENT || offset > alignment + WORD) return false;
    uintptr_t before = ((const uintptr_t *)value)[-1];
    if (before == block.address || before == offset) return true;
    size_t needed = 2 * (size_t)MIN_ALIGNMENT;
    while (needed < offset) needed *= 2;
    if (needed > alignment || block.size_bytes < 2 * needed) return false;
    for (const uintptr_t *word = (const uintptr_t *)block.address; (uintptr_t)word < value; word++)
        if (*word) return false;
    return true;
}

enum interior interior_meaning(const struct scan *scan, struct block block, uintptr_t value, uintptr_t slot) {
    size_t offset = value - block.address, size = block.size_bytes;
    const uintptr_t *start = (const uintptr_t *)block.address, *inside = (const uintptr_t *)value;
    if (offset % WORD ||
        (size >= os_page_bytes() && (!os_is_readable(block.address) || !os_is_readable(value))))
        return INTERIOR_UNKNOWN;
    if (offset == size) return INTERIOR_NEW_ARRAY;
    if (offset == 3 * (size_t)WORD && start[0] <= start[1] && start[1] == size - offset - 1)
        return INTERIOR_STD_STRING;
    if (offset == WORD && start[0] == size - WORD) return INTERIOR_LENGTH_PREFIX;
    if (offset == WORD && start[0] && (size - WORD) % start[0] == 0) return INTERIOR_NEW_ARRAY;
    if (offset + WORD <= size && interior_is_vtable(scan, *inside) && interior_is_vtable(scan, *start))
        return INTERIOR_BASE_CLASS;
    /* A node of a doubly linked list points back at the node that points to it, or alone at itself. */
    if (offset + 2 * (size_t)WORD <= size &&
        (inside[1] == slot || inside[0] == slot - WORD || (inside[0] == value && inside[1] == value)))
        return INTERIOR_LIST_NODE;
    return is_aligned_copy(block, value) ? INTERIOR_ALIGNED : INTERIOR_UNKNOWN;
}
