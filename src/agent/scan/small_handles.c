/* A handle that is a small integer can't be searched for: any count or index looks like it. But the place
 * where its call put it is known, and most programs leave it there. */
#include "agent/scan/state.h"

enum trace small_handle_trace(const struct scan *scan, const struct scanned_resource *handle) {
    uintptr_t slot = handle->slot;
    if (slot % sizeof(uint32_t) || !os_is_readable(slot & -sizeof slot) ||
        *(const uint32_t *)slot != (uint32_t)handle->value)
        return TRACE_UNKNOWN;
    struct block block;
    if (targets_may_be_block(slot) && targets_find_block(scan, slot, &block))
        return (*targets_mark_of(block.address) & MARK_STATE) == UNREACHED ? TRACE_LOST : TRACE_IN_BLOCK;
    return roots_is_in_module(scan, slot) ? TRACE_IN_GLOBAL : TRACE_UNKNOWN;
}
