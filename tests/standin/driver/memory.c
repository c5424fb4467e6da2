/* Device, managed, pinned and registered memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

#define PITCH_BYTES 512

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size_bytes) {
    ENTER_CONTEXT();
    REQUIRE(size_bytes > 0, INVALID_VALUE);
    struct object *memory = object_create_charged(DEVICE_MEMORY, context, context->device, size_bytes);
    REQUIRE(memory, OUT_OF_MEMORY);
    static void *volatile kept;
    fault_keep_memory("STANDIN_KEEP_PER_ALLOC", &kept);
    object_place(memory, size_bytes, PITCH_BYTES);
    *address = memory->handle;
    return CUDA_SUCCESS;
}

/* The 32-bit ABI doesn't work with a context of the current one. */
CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned size_bytes) { return CUDA_ERROR_INVALID_CONTEXT; }

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch_bytes, size_t width_bytes, size_t height,
                            unsigned element_bytes) {
    REQUIRE(element_bytes == 4 || element_bytes == 8 || element_bytes == 16, INVALID_VALUE);
    *pitch_bytes = round_up(width_bytes, PITCH_BYTES);
    return cuMemAlloc_v2(address, *pitch_bytes * height);
}

/* The real driver's pinned memory shows in /proc/PID/maps as a shared mapping of /dev/zero. */
static CUresult map_for_host(enum type type, void **address, size_t size_bytes) {
    ENTER_CONTEXT();
    REQUIRE(size_bytes > 0, INVALID_VALUE);
    REQUIRE(size_bytes <= DEVICE_BYTES, OUT_OF_MEMORY);
    int zero = open("/dev/zero", O_RDWR | O_CLOEXEC);
    void *mapping = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, zero, 0);
    close(zero);
    REQUIRE(mapping != MAP_FAILED, OUT_OF_MEMORY);
    struct object *memory = object_create(type, context);
    memory->handle = (uintptr_t)mapping;
    memory->size_bytes = size_bytes;
    footprint_add(memory, context);
    *address = mapping;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags) {
    REQUIRE(flags != 0, INVALID_VALUE);
    void *mapping;
    TRY(map_for_host(MANAGED_MEMORY, &mapping, size_bytes));
    *address = (uintptr_t)mapping;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size_bytes, unsigned flags) {
    return map_for_host(PINNED_MEMORY, address, size_bytes);
}

CUresult memory_free(CUdeviceptr address) {
    if (address == 0) return CUDA_SUCCESS;
    struct object *memory;
    if ((memory = object_find(GRAPH_MEMORY, address))) return graph_memory_free(memory);
    if ((memory = object_find(POOL_MEMORY, address))) {
        pool_free(memory);
        return CUDA_SUCCESS;
    }
    memory = object_find(DEVICE_MEMORY, address);
    if (!memory) memory = object_find(MANAGED_MEMORY, address);
    REQUIRE(memory, INVALID_VALUE);
    object_destroy(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    ENTER_CONTEXT();
    return memory_free(address);
}

CUresult cuMemFreeHost(void *address) {
    ENTER_CONTEXT();
    if (!address) return CUDA_SUCCESS;
    struct object *memory = object_find(PINNED_MEMORY, (uintptr_t)address);
    REQUIRE(memory, INVALID_VALUE);
    object_destroy(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size_bytes, CUdeviceptr address) {
    static const enum type types[] = {DEVICE_MEMORY, POOL_MEMORY, IPC_MEMORY, MANAGED_MEMORY, MAPPING};
    ENTER_CONTEXT();
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        struct object *memory = object_containing(types[i], address);
        if (!memory) continue;
        if (base) *base = memory->handle;
        if (size_bytes) *size_bytes = memory->size_bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemHostRegister_v2(void *address, size_t size_bytes, unsigned flags) {
    ENTER_CONTEXT();
    REQUIRE(address && size_bytes > 0, INVALID_VALUE);
    REQUIRE(!object_containing(REGISTERED_MEMORY, (uintptr_t)address), HOST_MEMORY_ALREADY_REGISTERED);
    struct object *range = object_create(REGISTERED_MEMORY, context);
    range->handle = (uintptr_t)address;
    range->size_bytes = size_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address) {
    ENTER_CONTEXT();
    struct object *range = object_find(REGISTERED_MEMORY, (uintptr_t)address);
    REQUIRE(range, HOST_MEMORY_NOT_REGISTERED);
    object_destroy(range);
    return CUDA_SUCCESS;
}
