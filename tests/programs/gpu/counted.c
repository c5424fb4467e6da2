/* Resources with reference counts: physical memory, shared memory and user objects. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "gpu.h"

#define GRANULE (2 * MIB)
#define FILE_HANDLE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static CUmemGenericAllocationHandle create_physical(unsigned handle_types) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = physical_on(0);
    properties.requestedHandleTypes = handle_types;
    CHECK(cuMemCreate(&handle, GRANULE, &properties, 0));
    return handle;
}

static CUdeviceptr reserve(void) {
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, 2 * GRANULE, 0, 0, 0));
    return range;
}

/* Releasing the handle straight after mapping is legal, and frees nothing. */
static void map_new(CUdeviceptr address) {
    CUmemGenericAllocationHandle handle = create_physical(0);
    CHECK(cuMemMap(address, GRANULE, 0, handle, 0));
    CHECK(cuMemRelease(handle));
}

CASE(released_but_mapped) {
    CUdeviceptr range = reserve();
    map_new(range);
    if (clean) CHECK(cuMemUnmap(range, GRANULE) || cuMemAddressFree(range, 2 * GRANULE));
}

CASE(unmapped_but_not_released) {
    CUdeviceptr range = reserve();
    CUmemGenericAllocationHandle handle = create_physical(0);
    CHECK(cuMemMap(range, GRANULE, 0, handle, 0));
    CHECK(cuMemUnmap(range, GRANULE) || cuMemAddressFree(range, 2 * GRANULE));
    if (clean) CHECK(cuMemRelease(handle));
}

CASE(mapped_twice) {
    CUdeviceptr range = reserve();
    CUmemGenericAllocationHandle handle = create_physical(0);
    CHECK(cuMemMap(range, GRANULE, 0, handle, 0));
    CHECK(cuMemMap(range + GRANULE, GRANULE, 0, handle, 0));
    CHECK(cuMemRelease(handle));
    if (clean)
        CHECK(cuMemUnmap(range, GRANULE) || cuMemUnmap(range + GRANULE, GRANULE) ||
              cuMemAddressFree(range, 2 * GRANULE));
}

CASE(unmapped_in_one_call) {
    CUdeviceptr range = reserve();
    map_new(range);
    map_new(range + GRANULE);
    CHECK(cuMemUnmap(range, clean ? 2 * GRANULE : GRANULE));
    if (clean) CHECK(cuMemAddressFree(range, 2 * GRANULE));
}

CASE(retained_by_address) {
    CUdeviceptr range = reserve();
    CUmemGenericAllocationHandle handle;
    map_new(range);
    CHECK(cuMemRetainAllocationHandle(&handle, (void *)range));
    CHECK(cuMemUnmap(range, GRANULE) || cuMemAddressFree(range, 2 * GRANULE));
    if (clean) CHECK(cuMemRelease(handle));
}

CUdeviceptr kept_range;

CASE(kept_by_its_address) {
    kept_range = reserve();
    map_new(kept_range);
}

CASE(exported_memory) {
    CUmemGenericAllocationHandle handle = create_physical(FILE_HANDLE);
    int file;
    CHECK(cuMemExportToShareableHandle(&file, handle, FILE_HANDLE, 0));
    CHECK(cuMemRelease(handle));
    if (clean) CHECK(close(file));
}

CASE(imported_memory) {
    CUmemGenericAllocationHandle handle = create_physical(FILE_HANDLE), imported;
    int file;
    CHECK(cuMemExportToShareableHandle(&file, handle, FILE_HANDLE, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)file, FILE_HANDLE));
    CHECK(close(file) || cuMemRelease(handle));
    if (clean) CHECK(cuMemRelease(imported));
}

/* A real driver imports a pool only into another process. */
CASE(imported_pool) {
    CUmemPoolProps properties = pool_on(0);
    properties.handleTypes = FILE_HANDLE;
    CUmemoryPool pool, imported;
    CUdeviceptr memory, view;
    CUmemPoolPtrExportData data;
    int file;
    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuMemAllocFromPoolAsync(&memory, 1000, pool, NULL));
    CHECK(cuMemPoolExportToShareableHandle(&file, pool, FILE_HANDLE, 0));
    CHECK(cuMemPoolExportPointer(&data, memory));
    CHECK(cuMemPoolImportFromShareableHandle(&imported, (void *)(intptr_t)file, FILE_HANDLE, 0));
    CHECK(cuMemPoolImportPointer(&view, imported, &data));
    if (clean) CHECK(cuMemFreeAsync(view, NULL) || cuMemPoolDestroy(imported));
    CHECK(close(file) || cuMemFreeAsync(memory, NULL) || cuMemPoolDestroy(pool));
}

struct offer {
    CUipcMemHandle memory;
    CUipcEventHandle event;
};

static void offer_and_wait(int channel) {
    start();
    CUdeviceptr memory;
    CUevent event;
    struct offer offer;
    CHECK(cuMemAlloc_v2(&memory, GRANULE));
    CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
    CHECK(cuIpcGetMemHandle(&offer.memory, memory));
    CHECK(cuIpcGetEventHandle(&offer.event, event));
    EXPECT(sizeof offer, write(channel, &offer, sizeof offer));
    CHECK(read(channel, &offer, 1));
    CHECK(cuEventDestroy_v2(event) || cuMemFree_v2(memory));
    exit(0);
}

/* Opens a child's memory twice, which gives one address with a count of two, and its event once. */
BARE_CASE(opened_from_child) {
    int channel[2], status;
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel));
    pid_t child = fork();
    close(channel[child == 0 ? 0 : 1]);
    if (child == 0) offer_and_wait(channel[1]);

    start();
    struct offer offer;
    CUdeviceptr memory;
    CUevent event;
    if (read(channel[0], &offer, sizeof offer) == sizeof offer) {
        for (int i = 0; i < 2; i++)
            CHECK(cuIpcOpenMemHandle_v2(&memory, offer.memory, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        CHECK(cuIpcOpenEventHandle(&event, offer.event));
        CHECK(cuIpcCloseMemHandle(memory));
        if (clean) CHECK(cuIpcCloseMemHandle(memory) || cuEventDestroy_v2(event));
    }
    close(channel[0]);
    EXPECT(child, waitpid(child, &status, 0));
    if (status != 0) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILED_CALL);
}

static void do_nothing(void *data) {}

static CUuserObject create_user_object(unsigned count) {
    CUuserObject object;
    CHECK(cuUserObjectCreate(&object, &clean, do_nothing, count, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    return object;
}

CASE(user_object_retained) {
    CUuserObject object = create_user_object(2);
    CHECK(cuUserObjectRetain(object, 2));
    CHECK(cuUserObjectRelease(object, clean ? 4 : 3));
}

CASE(user_object_given_to_graph) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphRetainUserObject(graph, create_user_object(1), 1, clean ? CU_GRAPH_USER_OBJECT_MOVE : 0));
    CHECK(cuGraphDestroy(graph));
}
