/* Each case leaks exactly one resource. */
#include "gpu.h"

static void do_nothing(void *data) {}
static void ignore_log(void *data, unsigned level, char *message, size_t length) {}
static void ignore_notification(void *notification, void *data, CUasyncCallbackHandle handle) {}

static const char *write_ptx_file(void) {
    FILE *file = fopen("idle.ptx", "w");
    CHECK(!file || fputs(idle_ptx, file) < 0 || fclose(file));
    return "idle.ptx";
}

static CUDA_RESOURCE_DESC make_viewed_array(void) {
    CUDA_RESOURCE_DESC resource = {.resType = CU_RESOURCE_TYPE_ARRAY};
    CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
    CHECK(cuArray3DCreate_v2(&resource.res.array.hArray, &shape));
    return resource;
}

CASE(plain_memory) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc_v2(&memory, 1000));
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(pitched_memory) {
    CUdeviceptr memory;
    size_t pitch_bytes;
    CHECK(cuMemAllocPitch_v2(&memory, &pitch_bytes, 100, 10, 4));
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(managed_memory) {
    CUdeviceptr memory;
    CHECK(cuMemAllocManaged(&memory, 1000, CU_MEM_ATTACH_GLOBAL));
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(pinned_memory) {
    void *memory;
    CHECK(cuMemAllocHost_v2(&memory, 1000));
    if (clean) CHECK(cuMemFreeHost(memory));
}

CASE(pinned_with_flags) {
    void *memory;
    CHECK(cuMemHostAlloc(&memory, 1000, 0));
    if (clean) CHECK(cuMemFreeHost(memory));
}

CASE(async_memory) {
    CUdeviceptr memory;
    CHECK(cuMemAllocAsync(&memory, 1000, NULL));
    if (clean) CHECK(cuMemFreeAsync(memory, NULL));
}

CASE(async_per_thread) {
    CUdeviceptr memory;
    CHECK(cuMemAllocAsync_ptsz(&memory, 1000, NULL));
    if (clean) CHECK(cuMemFreeAsync_ptsz(memory, NULL));
}

CASE(memory_of_destroyed_pool) {
    CUmemoryPool pool;
    CUmemPoolProps properties = pool_on(0);
    CHECK(cuMemPoolCreate(&pool, &properties));
    CUdeviceptr memory;
    CHECK(cuMemAllocFromPoolAsync(&memory, 1000, pool, NULL));
    if (clean) CHECK(cuMemFreeAsync(memory, NULL));
    CHECK(cuMemPoolDestroy(pool));
}

CASE(memory_of_default_pool) {
    CUmemoryPool borrowed;
    CHECK(cuDeviceGetDefaultMemPool(&borrowed, 0));
    CUdeviceptr memory;
    CHECK(cuMemAllocFromPoolAsync_ptsz(&memory, 1000, borrowed, NULL));
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(memory_pool) {
    CUmemoryPool pool;
    CUmemPoolProps properties = pool_on(0);
    CHECK(cuMemPoolCreate(&pool, &properties));
    if (clean) CHECK(cuMemPoolDestroy(pool));
}

CASE(physical_memory) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = physical_on(0);
    CHECK(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    if (clean) CHECK(cuMemRelease(handle));
}

CASE(address_range) {
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, 64 * MIB, 0, 0, 0));
    if (clean) CHECK(cuMemAddressFree(range, 64 * MIB));
}

CASE(flat_array) {
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR shape = {64, 64, CU_AD_FORMAT_FLOAT, 1};
    CHECK(cuArrayCreate_v2(&array, &shape));
    if (clean) CHECK(cuArrayDestroy(array));
}

CASE(deep_array) {
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {8, 8, 8, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0};
    CHECK(cuArray3DCreate_v2(&array, &shape));
    if (clean) CHECK(cuArrayDestroy(array));
}

CASE(deferred_array) {
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
    CHECK(cuArray3DCreate_v2(&array, &shape));
    if (clean) CHECK(cuArrayDestroy(array));
}

CASE(mipmapped_array) {
    CUmipmappedArray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {64, 64, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    CHECK(cuMipmappedArrayCreate(&array, &shape, 3));
    if (clean) CHECK(cuMipmappedArrayDestroy(array));
}

CASE(texture_object) {
    CUDA_RESOURCE_DESC resource = make_viewed_array();
    CUtexObject texture;
    CHECK(cuTexObjectCreate(&texture, &resource, &(CUDA_TEXTURE_DESC){0}, NULL));
    if (clean) CHECK(cuTexObjectDestroy(texture));
    CHECK(cuArrayDestroy(resource.res.array.hArray));
}

CASE(surface_object) {
    CUDA_RESOURCE_DESC resource = make_viewed_array();
    CUsurfObject surface;
    CHECK(cuSurfObjectCreate(&surface, &resource));
    if (clean) CHECK(cuSurfObjectDestroy(surface));
    CHECK(cuArrayDestroy(resource.res.array.hArray));
}

CASE(plain_stream) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, 0));
    if (clean) CHECK(cuStreamDestroy_v2(stream));
}

CASE(priority_stream) {
    CUstream stream;
    CHECK(cuStreamCreateWithPriority(&stream, 0, 0));
    if (clean) CHECK(cuStreamDestroy(stream));
}

CASE(plain_event) {
    CUevent event;
    CHECK(cuEventCreate(&event, 0));
    if (clean) CHECK(cuEventDestroy_v2(event));
}

CASE(untimed_event) {
    CUevent event;
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    if (clean) CHECK(cuEventDestroy(event));
}

CASE(module_from_data) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    if (clean) CHECK(cuModuleUnload(module));
}

CASE(module_with_options) {
    CUmodule module;
    CHECK(cuModuleLoadDataEx(&module, idle_ptx, 0, NULL, NULL));
    if (clean) CHECK(cuModuleUnload(module));
}

CASE(module_from_file) {
    CUmodule module;
    CHECK(cuModuleLoad(&module, write_ptx_file()));
    if (clean) CHECK(cuModuleUnload(module));
}

CASE(library_from_data) {
    CUlibrary library;
    CHECK(cuLibraryLoadData(&library, idle_ptx, NULL, NULL, 0, NULL, NULL, 0));
    if (clean) CHECK(cuLibraryUnload(library));
}

CASE(library_from_file) {
    CUlibrary library;
    CHECK(cuLibraryLoadFromFile(&library, write_ptx_file(), NULL, NULL, 0, NULL, NULL, 0));
    if (clean) CHECK(cuLibraryUnload(library));
}

CASE(link_state) {
    CUlinkState state;
    CHECK(cuLinkCreate_v2(0, NULL, NULL, &state));
    if (clean) CHECK(cuLinkDestroy(state));
}

CASE(empty_graph) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    if (clean) CHECK(cuGraphDestroy(graph));
}

CASE(cloned_graph) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CUgraph copy;
    CHECK(cuGraphClone(&copy, graph));
    if (clean) CHECK(cuGraphDestroy(copy));
    CHECK(cuGraphDestroy(graph));
}

CASE(captured_graph) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CUgraph graph;
    CHECK(cuStreamEndCapture(stream, &graph));
    if (clean) CHECK(cuGraphDestroy(graph));
    CHECK(cuStreamDestroy_v2(stream));
}

CASE(exec_with_log) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CUgraphExec exec;
    CHECK(cuGraphInstantiate_v2(&exec, graph, NULL, NULL, 0));
    if (clean) CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}

CASE(exec_with_flags) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CUgraphExec exec;
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    if (clean) CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}

CASE(exec_with_parameters) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CUgraphExec exec;
    CHECK(cuGraphInstantiateWithParams(&exec, graph, &(CUDA_GRAPH_INSTANTIATE_PARAMS){0}));
    if (clean) CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}

CASE(user_object) {
    CUuserObject object;
    CHECK(cuUserObjectCreate(&object, &clean, do_nothing, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    if (clean) CHECK(cuUserObjectRelease(object, 1));
}

CASE(context_v2) {
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    if (clean)
        CHECK(cuCtxDestroy_v2(context));
    else
        CHECK(cuCtxPopCurrent_v2(&context));
}

CASE(context_v3) {
    CUcontext context;
    CHECK(cuCtxCreate_v3(&context, NULL, 0, 0, 0));
    if (clean)
        CHECK(cuCtxDestroy_v2(context));
    else
        CHECK(cuCtxPopCurrent_v2(&context));
}

CASE(context_v4) {
    CUcontext context;
    CHECK(cuCtxCreate_v4(&context, NULL, 0, 0));
    if (clean)
        CHECK(cuCtxDestroy_v2(context));
    else
        CHECK(cuCtxPopCurrent_v2(&context));
}

CASE(log_callback) {
    CUlogsCallbackHandle handle;
    CHECK(cuLogsRegisterCallback(ignore_log, NULL, &handle));
    if (clean) CHECK(cuLogsUnregisterCallback(handle));
}

/* The rest need the stand-in: a real driver wants a real fat binary, OpenGL buffer and so on. */

CASE(notification) {
    CUasyncCallbackHandle handle;
    CHECK(cuDeviceRegisterAsyncNotification(0, ignore_notification, NULL, &handle));
    if (clean) CHECK(cuDeviceUnregisterAsyncNotification(0, handle));
}

CASE(fat_binary) {
    CUmodule module;
    CHECK(cuModuleLoadFatBinary(&module, idle_ptx));
    if (clean) CHECK(cuModuleUnload(module));
}

CASE(texture_reference) {
    CUtexref reference;
    CHECK(cuTexRefCreate(&reference));
    if (clean) CHECK(cuTexRefDestroy(reference));
}

CASE(external_memory) {
    CUexternalMemory memory;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC source = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .size = 4096};
    CHECK(cuImportExternalMemory(&memory, &source));
    if (clean) CHECK(cuDestroyExternalMemory(memory));
}

CASE(external_buffer) {
    CUexternalMemory memory;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC source = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .size = 4096};
    CHECK(cuImportExternalMemory(&memory, &source));
    CUdeviceptr buffer;
    CHECK(
        cuExternalMemoryGetMappedBuffer(&buffer, memory, &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = 1024}));
    if (clean) CHECK(cuMemFree_v2(buffer));
    CHECK(cuDestroyExternalMemory(memory));
}

CASE(external_semaphore) {
    CUexternalSemaphore semaphore;
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC source = {.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
    CHECK(cuImportExternalSemaphore(&semaphore, &source));
    if (clean) CHECK(cuDestroyExternalSemaphore(semaphore));
}

CASE(graphics_buffer) {
    CUgraphicsResource resource;
    CHECK(cuGraphicsGLRegisterBuffer(&resource, 1, 0));
    if (clean) CHECK(cuGraphicsUnregisterResource(resource));
}
