/* Handing memory and events to another process. A ticket describes the resource; no data is shared. */
#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

/* It fills all 64 bytes, so a hook that forwards only part of a by-value handle is caught. Like a real
 * one it doesn't hold the address in the clear, which would make the memory look reachable. */
struct ticket {
    uint64_t pid, hidden_address, size_bytes, device, unused[3], seal;
};

#define SEAL 0x5ea1edU

static void write_ticket(void *bytes, const struct object *object) {
    struct ticket ticket = {getpid(), ~object->handle, object->size_bytes, object->device, {0}, SEAL};
    memcpy(bytes, &ticket, sizeof ticket);
}

static CUresult read_ticket(struct ticket *ticket, const void *bytes) {
    memcpy(ticket, bytes, sizeof *ticket);
    REQUIRE(ticket->seal == SEAL, INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult export_bytes(void *bytes, enum type type, uint64_t handle) {
    ENTER();
    struct object *object = object_find(type, handle);
    REQUIRE(object, INVALID_VALUE);
    write_ticket(bytes, object);
    return CUDA_SUCCESS;
}

static CUresult export_file(int *file, enum type type, uint64_t handle) {
    struct ticket ticket;
    TRY(export_bytes(&ticket, type, handle));
    *file = memfd_create("standin-export", MFD_CLOEXEC);
    REQUIRE(write(*file, &ticket, sizeof ticket) == sizeof ticket, OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

static CUresult import_file(struct ticket *ticket, void *file) {
    REQUIRE(pread((int)(intptr_t)file, ticket, sizeof *ticket, 0) == sizeof *ticket && ticket->seal == SEAL,
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    return export_bytes(handle, DEVICE_MEMORY, address);
}

/* Opening a handle again gives the same address and raises a count. */
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER_CONTEXT();
    struct ticket ticket;
    TRY(read_ticket(&ticket, &handle));
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE);
    REQUIRE(ticket.pid != (uint64_t)getpid(), INVALID_CONTEXT);
    EACH_OBJECT(object) {
        if (object->type != IPC_MEMORY || object->context != context ||
            object->exported_address != ticket.hidden_address)
            continue;
        object->references++;
        *address = object->handle;
        return CUDA_SUCCESS;
    }
    struct object *memory = object_create(IPC_MEMORY, context);
    memory->exported_address = ticket.hidden_address;
    object_place(memory, ticket.size_bytes, GRANULE_BYTES);
    *address = memory->handle;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER_CONTEXT();
    struct object *memory = object_find(IPC_MEMORY, address);
    REQUIRE(memory, INVALID_VALUE);
    if (--memory->references == 0) object_destroy(memory);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
    return export_bytes(handle, EVENT, (uintptr_t)event);
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
    struct ticket ticket;
    TRY(read_ticket(&ticket, &handle));
    REQUIRE(ticket.pid != (uint64_t)getpid(), INVALID_CONTEXT);
    return handle_create(EVENT, event);
}

CUresult cuMemExportToShareableHandle(void *file, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    return export_file(file, PHYSICAL_MEMORY, handle);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *file,
                                        CUmemAllocationHandleType type) {
    ENTER();
    struct ticket ticket;
    TRY(import_file(&ticket, file));
    struct object *physical = object_create(PHYSICAL_MEMORY, NULL);
    physical->device = (int)ticket.device;
    physical->size_bytes = ticket.size_bytes;
    *handle = physical->handle;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportToShareableHandle(void *file, CUmemoryPool pool, CUmemAllocationHandleType type,
                                          unsigned long long flags) {
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    return export_file(file, POOL, (uintptr_t)pool);
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool, void *file, CUmemAllocationHandleType type,
                                            unsigned long long flags) {
    ENTER();
    struct ticket ticket;
    TRY(import_file(&ticket, file));
    *pool = handle_of(pool_create((int)ticket.device));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *data, CUdeviceptr address) {
    return export_bytes(data, POOL_MEMORY, address);
}

CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *data) {
    struct ticket ticket;
    TRY(read_ticket(&ticket, data));
    return cuMemAllocFromPoolAsync(address, ticket.size_bytes, pool, NULL);
}
