#include "agent/pools/pieces.h"

#include "agent/handles/resources.h"

static void mark_segment(const struct resource *memory) {
    if (memory->site)
        __atomic_fetch_or(&ledger_site(memory->site)->flags, SITE_POOL_SEGMENT, __ATOMIC_RELAXED);
}

/* Flags the sites of the driver's memory that a piece lies in. A fresh segment begins with its first piece,
 * so only mapped memory needs a search. */
static void mark_segments(struct range piece) {
    lock_acquire(&resources_lock);
    const struct resource *plain = resources_find_locked(KIND_DEVICE, piece.start, 0);
    if (plain) mark_segment(plain);
    size_t count;
    const struct resource *all = resources_all(&count);
    for (size_t i = 1; !plain && i < count; i++) {
        if (!all[i].span_bytes || all[i].value >= piece.end ||
            all[i].value + all[i].span_bytes <= piece.start)
            continue;
        if (all[i].family == FAMILY_VMM_USE) mark_segment(&all[all[i].target]);
        if (all[i].family == KIND_DEVICE) mark_segment(&all[i]);
    }
    lock_release(&resources_lock);
}

static void take(uintptr_t address) {
    struct resource piece;
    if (resources_take(KIND_TENSOR, address, 0, &piece)) resources_count(&piece, -1);
}

void pieces_add(struct caller caller, struct call *call, uintptr_t address, uint64_t size_bytes, int device) {
    if (!address || !agent_enter()) return;
    take(address); /* In case its release went unseen. */
    if (sites_asked_for_gpu_memory) mark_segments((struct range){address, address + size_bytes});
    sites_asked_for_gpu_memory = false;
    resources_add((struct resource){.value = address,
                                    .family = KIND_TENSOR,
                                    .bytes = size_bytes,
                                    .span_bytes = size_bytes,
                                    .site = sites_of_call(caller, call, KIND_TENSOR, device, 0)});
    arch_clear_scratch_registers();
    agent_leave();
}

void pieces_remove(uintptr_t address) {
    if (!agent_enter()) return;
    take(address);
    agent_leave();
}
