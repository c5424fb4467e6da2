/* Programs of one CUDA release on the driver of another. ASK is the version that they look calls up for.
 * Without it they use dlsym, or are linked to the calls if LINK_FUTURE is defined. These need the stand-in.
 */
#include "future_api.h"
#include "gpu.h"

static int asked_version(void) { return (int)setting("ASK", 0); }

static void *look_up(const char *name, int flags) {
    void *function = NULL;
    cuGetProcAddress(name, &function, asked_version(), flags);
    return function;
}

static void *find(const char *name, const char *symbol) {
    return asked_version() ? look_up(name, 0) : dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
}

#define LOOK_UP(name, suffix, flags) ((__typeof__(name##suffix) *)look_up(#name, flags))
#ifdef LINK_FUTURE
#define FIND(name, suffix) name##suffix
#else
#define FIND(name, suffix) ((__typeof__(name##suffix) *)find(#name, #name #suffix))
#endif

CASE(memory) {
    CUdeviceptr address;
    CHECK(LOOK_UP(cuMemAlloc, _v2, 0)(&address, 1000));
    if (clean) CHECK(LOOK_UP(cuMemFree, _v2, 0)(address));
}

CASE(per_thread_memory) {
    CUdeviceptr address;
    int flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CHECK(LOOK_UP(cuMemAllocAsync, _ptsz, flags)(&address, 2000, NULL));
    if (clean) CHECK(LOOK_UP(cuMemFreeAsync, _ptsz, flags)(address, NULL));
}

/* The device is another argument in each version. */
CASE(context_on_second_device) {
    CUcontext made, popped;
    if (asked_version() >= 12050)
        CHECK(LOOK_UP(cuCtxCreate, _v4, 0)(&made, NULL, 0, 1));
    else if (asked_version() >= 11040)
        CHECK(LOOK_UP(cuCtxCreate, _v3, 0)(&made, NULL, 0, 0, 1));
    else
        CHECK(LOOK_UP(cuCtxCreate, _v2, 0)(&made, 0, 1));
    CHECK(cuCtxPopCurrent_v2(&popped));
    if (clean) CHECK(LOOK_UP(cuCtxDestroy, _v2, 0)(made));
}

/* A program that tests for a call of CUDA 12 must not find the agent's. */
CASE(absent_call) {
    CHECK(find("cuLibraryLoadData", "cuLibraryLoadData") != NULL);
    CHECK(dlsym(RTLD_DEFAULT, "cuLibraryLoadData") != NULL);
    CHECK(!dlerror());
}

CASE(newer_version) {
    CUdeviceptr address = 0;
    CHECK(FIND(cuMemAlloc, _v3)(0, 1000, &address));
    CHECK(!address);
}

#ifndef LINK_FUTURE
CASE(newer_lookup) {
    __typeof__(cuMemAlloc_v2) *allocate;
    CUdeviceptr address;
    CHECK(FIND(cuGetProcAddress, _v3)(3020, "cuMemAlloc", (void **)&allocate));
    CHECK(allocate(&address, 1000));
}

CASE(new_creation) {
    CUdeviceptr address;
    CHECK(FIND(cuMemAllocNear, )(&address, 1000, 0));
}

/* The runtime looks every call up, and uses few. The last is an old call that needs no hook. */
CASE(nothing_created) {
    int count = -1;
    CHECK(!FIND(cuMemAlloc, _v3) || !FIND(cuMemAllocNear, ));
    CHECK(FIND(cuMemGetAllocationCount, )(&count));
    EXPECT(0, count);
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {.poolProps = pool_on(0), .bytesize = 1000};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &parameters));
    CHECK(FIND(cuGraphMemAllocNodeGetParams, )(node, &parameters));
    CHECK(cuGraphDestroy(graph));
}
#endif
