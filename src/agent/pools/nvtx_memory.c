/* Pools that tell NVTX of their pieces, as compute-sanitizer asks. A region's handle is its address. */
#include "agent/pools/nvtx_memory.h"

#include "agent/pools/pieces.h"

/* No address looks like this. The process's own heap has the handle 0. */
static uintptr_t scope_of(uintptr_t heap) { return 0xc01eac0000000000u | heap; }

static uintptr_t register_heap(void *domain, const void *description) {
    static uintptr_t last_heap;
    return ADD(last_heap, 1);
}

static void empty_heap(void *domain, uintptr_t heap) { pieces_remove_heap(scope_of(heap)); }

static void register_regions(void *domain, const struct nvtx_new_regions *regions) {
    static struct call call = {"nvtxMemRegionsRegister", NULL, 0, 0};
    for (size_t i = 0; regions && regions->type == NVTX_ADDRESS_RANGE && i < regions->count; i++) {
        const struct nvtx_range *range = (const void *)(regions->ranges + i * regions->stride_bytes);
        pieces_add(
            CALLER, &call,
            &(struct piece){KIND_POOLED, range->address, range->size_bytes, -1, scope_of(regions->heap)});
        if (regions->handles) regions->handles[i] = range->address;
    }
}

static void resize_regions(void *domain, const struct nvtx_regions *regions) {
    for (size_t i = 0; regions && regions->type == NVTX_ADDRESS_RANGE && i < regions->count; i++) {
        const struct nvtx_range *range = (const void *)(regions->items + i * regions->stride_bytes);
        pieces_resize(KIND_POOLED, range->address, range->size_bytes);
    }
}

static void unregister_regions(void *domain, const struct nvtx_regions *regions) {
    for (size_t i = 0; regions && i < regions->count; i++)
        pieces_remove(KIND_POOLED, *(const uintptr_t *)(regions->items + i * regions->stride_bytes));
}

/* NVTX turns whatever slot is left empty into a call that does nothing. */
EXPORT int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension) {
    static void *const functions[] = {
        [NVTX_HEAP_REGISTER] = register_heap,   [NVTX_HEAP_UNREGISTER] = empty_heap,
        [NVTX_HEAP_RESET] = empty_heap,         [NVTX_REGIONS_REGISTER] = register_regions,
        [NVTX_REGIONS_RESIZE] = resize_regions, [NVTX_REGIONS_UNREGISTER] = unregister_regions};
    if (extension->id != NVTX_EXTENSION_MEMORY || !extension->segment_count) return 1;
    if (extension->layout != NVTX_MEMORY_LAYOUT) {
        agent_gap(GAP_UNTRACKED_CALL, "this version of NVTX's memory calls");
        return 1;
    }
    for (size_t i = 0; i < COUNT_OF(functions) && i < extension->segments->slot_count; i++)
        extension->segments->slots[i] = functions[i];
    return 1;
}
