/* Virtual memory management. Physical memory lives while it has a reference or a mapping. */
#include "driver.h"

static bool is_granular(size_t size_bytes) { return size_bytes > 0 && size_bytes % GRANULE_BYTES == 0; }

// NOLINTNEXTLINE(misc-no-recursion): nothing is bound to memory that is itself bound.
void vmm_collect(struct object *physical) {
    if (physical->references || physical->mappings) return;
    multicast_unbind(physical, -1, 0, SIZE_MAX);
    object_destroy(physical);
}

CUresult cuMemGetAllocationGranularity(size_t *granule_bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER();
    *granule_bytes = GRANULE_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    ENTER();
    REQUIRE(is_granular(size_bytes) && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    TRY(device_check(device_at(properties->location)));
    struct object *physical =
        object_create_charged(PHYSICAL_MEMORY, NULL, device_at(properties->location), size_bytes);
    REQUIRE(physical, OUT_OF_MEMORY);
    *handle = physical->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    ENTER();
    struct object *mapping = object_containing(MAPPING, (uintptr_t)address);
    REQUIRE(mapping, INVALID_VALUE);
    mapping->parent->references++;
    *handle = mapping->parent->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    ENTER();
    struct object *physical = object_find(PHYSICAL_MEMORY, handle);
    REQUIRE(physical && physical->references > 0, INVALID_VALUE);
    physical->references--;
    vmm_collect(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t alignment_bytes,
                             CUdeviceptr hint, unsigned long long flags) {
    ENTER();
    REQUIRE(is_granular(size_bytes), INVALID_VALUE);
    REQUIRE(size_bytes <= 16 * DEVICE_BYTES, OUT_OF_MEMORY);
    struct object *range = object_create(ADDRESS_RANGE, NULL);
    object_place(range, size_bytes, GRANULE_BYTES);
    *address = range->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes) {
    ENTER();
    struct object *range = object_find(ADDRESS_RANGE, address);
    REQUIRE(range && range->size_bytes == size_bytes, INVALID_VALUE);
    EACH_OBJECT(object)
    REQUIRE(object->type != MAPPING || object->handle - address >= size_bytes, INVALID_VALUE);
    object_destroy(range);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset_bytes,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    ENTER();
    struct object *physical = object_find(PHYSICAL_MEMORY, handle);
    REQUIRE(physical && physical->size_bytes == size_bytes && offset_bytes == 0, INVALID_VALUE);
    REQUIRE(object_containing(ADDRESS_RANGE, address + size_bytes - 1) &&
                !object_containing(MAPPING, address),
            INVALID_VALUE);
    struct object *mapping = object_create(MAPPING, NULL);
    mapping->handle = address;
    mapping->size_bytes = size_bytes;
    mapping->parent = physical;
    physical->mappings++;
    return CUDA_SUCCESS;
}

/* One call may cover several adjacent mappings, but can't split one. */
CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes) {
    ENTER();
    for (CUdeviceptr end = address + size_bytes; address < end;) {
        struct object *mapping = object_find(MAPPING, address);
        REQUIRE(mapping && mapping->size_bytes <= end - address, INVALID_VALUE);
        struct object *physical = mapping->parent;
        address += mapping->size_bytes;
        object_destroy(mapping);
        physical->mappings--;
        vmm_collect(physical);
    }
    return CUDA_SUCCESS;
}
