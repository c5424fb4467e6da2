#include "agent/pools/pieces.h"

#include "agent/growth/shutdown.h"
#include "agent/pools/tensors.h"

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

int pieces_device_at(uintptr_t address) {
    if (!agent_enter()) return -1;
    int device = -1;
    size_t count;
    lock_acquire(&resources_lock);
    const struct resource *all = resources_all(&count);
    for (size_t i = 1; i < count && device < 0; i++) {
        const struct resource *memory = all[i].family == FAMILY_VMM_USE ? &all[all[i].target] : &all[i];
        if (address - all[i].value < all[i].span_bytes && memory->site &&
            (memory->family == KIND_DEVICE || memory->family == KIND_VMM))
            device = (int)ledger_site(memory->site)->device;
    }
    lock_release(&resources_lock);
    agent_leave();
    return device;
}

static bool take_locked(enum kind kind, uintptr_t address, struct resource *taken) {
    struct resource *piece = resources_find_locked(kind, address, 0);
    if (!piece) return false;
    if (taken) *taken = *piece;
    resources_count(piece, -1);
    if (kind == KIND_TENSOR) tensors_note_freed_locked(piece);
    resources_remove_locked(piece);
    return true;
}

static bool take(enum kind kind, uintptr_t address, struct resource *taken) {
    shutdown_before_release();
    lock_acquire(&resources_lock);
    bool is_known = take_locked(kind, address, taken);
    lock_release(&resources_lock);
    return is_known;
}

void pieces_add(struct caller caller, struct call *call, const struct piece *piece) {
    if (!piece->address || !agent_enter()) return;
    if (piece->kind == KIND_TENSOR && sites_asked_for_gpu_memory) {
        mark_segments((struct range){piece->address, piece->address + piece->size_bytes});
        sites_asked_for_gpu_memory = false;
        resources_forget_out_of_memory();
    }
    struct resource made = {.value = piece->address,
                            .scope = piece->heap,
                            .family = piece->kind,
                            .bytes = piece->size_bytes,
                            .span_bytes = piece->size_bytes,
                            .site = sites_of_call(caller, call, piece->kind, piece->device, 0)};
    made.target = LOAD(scripts_backward_count);
    shutdown_before_release();
    lock_acquire(&resources_lock);
    /* A pool that is reset hands out its pieces again without freeing each. */
    take_locked(piece->kind, piece->address, NULL);
    if (made.site) resources_add_locked(&made);
    if (made.site && piece->kind == KIND_TENSOR) tensors_note_made_locked(&made);
    lock_release(&resources_lock);
    arch_clear_scratch_registers();
    agent_leave();
}

void pieces_resize(enum kind kind, uintptr_t address, uint64_t size_bytes) {
    struct resource piece;
    if (!agent_enter()) return;
    if (take(kind, address, &piece)) {
        piece.bytes = piece.span_bytes = size_bytes;
        resources_add(piece);
    }
    arch_clear_scratch_registers();
    agent_leave();
}

void pieces_remove_heap(uintptr_t heap) {
    if (!agent_enter()) return;
    resources_end_scope(heap, false);
    agent_leave();
}

bool pieces_remove(enum kind kind, uintptr_t address) {
    if (!agent_enter()) return false;
    bool is_known = take(kind, address, NULL);
    agent_leave();
    return is_known;
}
