/* Stream-ordered memory. It belongs to its pool, and so survives every context. */
#include "driver.h"

#define RESERVE_STEP_BYTES (32 * MIB)

static struct object *default_pools[DEVICE_COUNT];

struct object *pool_create(CUdevice device) {
    struct object *pool = object_create(POOL, NULL);
    pool->device = device;
    pool->active = true;
    return pool;
}

static struct object *default_pool(CUdevice device) {
    if (!default_pools[device]) default_pools[device] = pool_create(device);
    return default_pools[device];
}

static struct object *find_pool(CUmemoryPool handle) {
    struct object *pool = handle_find(POOL, handle);
    return pool && pool->active ? pool : NULL;
}

static void trim(struct object *pool, size_t keep_bytes) {
    if (keep_bytes < pool->pool.used_bytes) keep_bytes = pool->pool.used_bytes;
    if (keep_bytes >= pool->charged_bytes) return;
    keep_bytes = round_up(keep_bytes, RESERVE_STEP_BYTES);
    device_refund(pool->device, pool->charged_bytes - keep_bytes);
    for (; pool->charged_bytes > keep_bytes; pool->charged_bytes -= RESERVE_STEP_BYTES)
        request_free(&pool->requests);
}

void pool_trim_all(void) {
    EACH_OBJECT(object) {
        if (object->type == POOL) trim(object, object->pool.threshold_bytes);
    }
}

/* A destroyed pool lingers until its last allocation is freed. */
static void collect(struct object *pool) {
    if (!pool->active && pool->pool.used_bytes == 0) object_destroy(pool);
}

void pool_free(struct object *memory) {
    struct object *pool = memory->parent;
    pool->pool.used_bytes -= memory->size_bytes;
    object_destroy(memory);
    collect(pool);
}

static CUresult allocate(CUdeviceptr *address, size_t size_bytes, struct object *pool,
                         struct object *stream) {
    struct graph *graph = capture_graph(stream);
    if (graph) {
        CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC};
        node.alloc.bytesize = size_bytes;
        node.alloc.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
        node.alloc.poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, pool->device};
        TRY(graph_add(graph, &node, NULL));
        *address = node.alloc.dptr;
        return CUDA_SUCCESS;
    }
    size_t needed_bytes = round_up(pool->pool.used_bytes + size_bytes, RESERVE_STEP_BYTES);
    if (needed_bytes > pool->charged_bytes) {
        TRY(device_charge(pool->device, needed_bytes - pool->charged_bytes));
        for (; pool->charged_bytes < needed_bytes; pool->charged_bytes += RESERVE_STEP_BYTES)
            request_memory(&pool->requests, request_device(pool->device), IN_VIDEO_MEMORY,
                           RESERVE_STEP_BYTES);
    }
    pool->pool.used_bytes += size_bytes;
    struct object *memory = object_create(POOL_MEMORY, NULL);
    memory->parent = pool;
    object_place(memory, size_bytes, 512);
    *address = memory->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size_bytes, CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    return allocate(address, size_bytes, default_pool((stream ? stream : context)->device), stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size_bytes, CUmemoryPool pool,
                                 CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    REQUIRE(find_pool(pool), INVALID_VALUE);
    return allocate(address, size_bytes, find_pool(pool), stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    struct graph *graph = capture_graph(stream);
    if (!graph) return memory_free(address);
    return graph_add(graph, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}},
                     NULL);
}

CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties) {
    ENTER();
    REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    TRY(device_check(device_at(properties->location)));
    *handle = handle_of(pool_create(device_at(properties->location)));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
    ENTER();
    struct object *pool = find_pool(handle);
    REQUIRE(pool && pool != default_pools[pool->device], INVALID_VALUE);
    pool->active = false;
    collect(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    ENTER();
    struct object *pool = find_pool(handle);
    REQUIRE(pool, INVALID_VALUE);
    switch (attribute) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *(cuuint64_t *)value = pool->pool.threshold_bytes; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: *(cuuint64_t *)value = pool->charged_bytes; break;
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *(cuuint64_t *)value = pool->pool.used_bytes; break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    ENTER();
    REQUIRE(find_pool(handle) && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, INVALID_VALUE);
    find_pool(handle)->pool.threshold_bytes = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep_bytes) {
    ENTER();
    REQUIRE(find_pool(handle), INVALID_VALUE);
    trim(find_pool(handle), keep_bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *handle, CUdevice device) {
    ENTER();
    TRY(device_check(device));
    *handle = handle_of(default_pool(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *handle, CUdevice device) {
    return cuDeviceGetDefaultMemPool(handle, device);
}
