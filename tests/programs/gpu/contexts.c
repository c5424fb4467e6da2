/* What ends with a context, and what survives it. */
#include "gpu.h"

/* The pointers stay in globals: being reachable doesn't excuse memory that a context's end took away. */
CUdeviceptr kept_memory;
CUstream kept_stream;

NOINLINE static void use_context(void) {
    CHECK(cuMemAlloc_v2(&kept_memory, 1000));
    CHECK(cuStreamCreate(&kept_stream, 0));
    if (!clean) return;
    CHECK(cuMemFree_v2(kept_memory));
    CHECK(cuStreamDestroy_v2(kept_stream));
}

static CUcontext create_context(CUdevice device) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v4(&context, NULL, 0, device));
    return context;
}

NOINLINE static void retain_primary(CUdevice device) {
    CUcontext primary;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, device));
    CHECK(cuCtxSetCurrent(primary));
}

static CUgreenCtx create_green_context(void) {
    CUdevResource everything;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CHECK(cuDeviceGetDevResource(0, &everything, CU_DEV_RESOURCE_TYPE_SM));
    CHECK(cuDevResourceGenerateDesc(&description, &everything, 1));
    CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    return green;
}

BARE_CASE(ended_by_destroy) {
    CUcontext context = create_context(0);
    use_context();
    CHECK(cuCtxDestroy_v2(context));
}

BARE_CASE(ended_by_old_destroy) {
    CUcontext context = create_context(0);
    use_context();
    CHECK(cuCtxDestroy(context));
}

BARE_CASE(ended_by_detach) {
    CUcontext context = create_context(0);
    CHECK(cuCtxAttach(&context, 0));
    CHECK(cuCtxDetach(context));
    use_context();
    CHECK(cuCtxDetach(context));
}

CASE(ended_by_reset) {
    use_context();
    CHECK(cuDevicePrimaryCtxReset_v2(0));
}

CASE(ended_by_old_reset) {
    use_context();
    CHECK(cuDevicePrimaryCtxReset(0));
}

BARE_CASE(ended_by_last_release) {
    retain_primary(0);
    use_context();
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

/* The last reference to the primary context is the one inside the green context. */
BARE_CASE(ended_by_green_destroy) {
    retain_primary(0);
    CUgreenCtx green = create_green_context();
    use_context();
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
    CHECK(cuGreenCtxDestroy(green));
}

CASE(ended_at_exit) { use_context(); }

CASE(another_release) {
    retain_primary(0);
    use_context();
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

CASE(another_context_ends) {
    use_context();
    CHECK(cuCtxDestroy_v2(create_context(0)));
}

CASE(survivors_of_reset) {
    CUdeviceptr async;
    CUmemGenericAllocationHandle physical;
    CUlibrary library;
    CUmemAllocationProp properties = physical_on(0);
    CHECK(cuMemAllocAsync(&async, 1000, NULL));
    CHECK(cuMemCreate(&physical, 2 * MIB, &properties, 0));
    CHECK(cuLibraryLoadData(&library, idle_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    if (!clean) return;
    retain_primary(0);
    CHECK(cuMemFree_v2(async));
    CHECK(cuMemRelease(physical));
    CHECK(cuLibraryUnload(library));
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

/* The second context hands out the first one's address again. */
BARE_CASE(address_reused) {
    CUcontext context = create_context(0);
    use_context();
    CHECK(cuCtxDestroy_v2(context));
    context = create_context(0);
    CUdeviceptr memory;
    CHECK(cuMemAlloc_v2(&memory, 2000));
    CHECK(cuMemFree_v2(memory));
    CHECK(cuCtxDestroy_v2(context));
}

BARE_CASE(retained_after_each_reset) {
    for (int i = 0; i < 20; i++) {
        retain_primary(0);
        CHECK(cuDevicePrimaryCtxReset_v2(0));
    }
}

BARE_CASE(primary_never_released) {
    retain_primary(0);
    if (clean) CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

CASE(green_context) {
    CUgreenCtx green = create_green_context();
    if (clean) CHECK(cuGreenCtxDestroy(green));
}

CASE(stream_of_green_context) {
    CUgreenCtx green = create_green_context();
    CUstream stream;
    CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    if (clean) CHECK(cuStreamDestroy_v2(stream));
    CHECK(cuGreenCtxDestroy(green));
}

NOINLINE static CUtexObject make_texture(void) {
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY};
    CUtexObject texture;
    CHECK(
        cuArrayCreate_v2(&resource.res.array.hArray, &(CUDA_ARRAY_DESCRIPTOR){8, 8, CU_AD_FORMAT_FLOAT, 1}));
    CHECK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
    CHECK(cuArrayDestroy(resource.res.array.hArray));
    return texture;
}

CASE(equal_texture_numbers) {
    CUtexObject first = make_texture();
    CUcontext other = create_context(0);
    CHECK(cuTexObjectDestroy(make_texture()));
    CHECK(cuCtxDestroy_v2(other));
    if (clean) CHECK(cuTexObjectDestroy(first));
}

/* The rest need two GPUs. */
CASE(one_device_is_reset) {
    CUdeviceptr on_first, on_second;
    CHECK(cuMemAlloc_v2(&on_first, 1000));
    if (clean) CHECK(cuMemFree_v2(on_first));
    retain_primary(1);
    CHECK(cuMemAlloc_v2(&on_second, 2000));
    if (clean) CHECK(cuMemFree_v2(on_second));
    CHECK(cuDevicePrimaryCtxReset_v2(1));
    CHECK(cuDevicePrimaryCtxRelease_v2(1));
}

CASE(memory_on_another_device) {
    CUmemPoolProps pool_properties = pool_on(1);
    CUmemAllocationProp properties = physical_on(1);
    CUmemoryPool pool;
    CUdeviceptr pooled;
    CUmemGenericAllocationHandle physical;
    CHECK(cuMemPoolCreate(&pool, &pool_properties));
    CHECK(cuMemAllocFromPoolAsync(&pooled, 1000, pool, NULL));
    CHECK(cuMemCreate(&physical, 2 * MIB, &properties, 0));
    if (clean) CHECK(cuMemFreeAsync(pooled, NULL) || cuMemRelease(physical));
    CHECK(cuMemPoolDestroy(pool));
}
