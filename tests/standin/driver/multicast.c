/* Multicast objects and logical endpoints. A binding keeps its physical memory as a mapping does. */
#include "driver.h"

static CUresult bind(struct object *group, CUdevice device, size_t offset_bytes, struct object *physical,
                     size_t size_bytes) {
    REQUIRE(group && physical && size_bytes <= physical->size_bytes, INVALID_VALUE);
    struct object *binding = object_create(BINDING, NULL);
    binding->device = device < 0 ? physical->device : device;
    binding->parent = physical;
    binding->binding.group = group;
    binding->binding.offset_bytes = offset_bytes;
    physical->mappings++;
    return CUDA_SUCCESS;
}

static CUresult bind_handle(enum type type, uint64_t group, CUdevice device, size_t offset_bytes,
                            CUmemGenericAllocationHandle memory, size_t size_bytes) {
    ENTER();
    return bind(object_find(type, group), device, offset_bytes, object_find(PHYSICAL_MEMORY, memory),
                size_bytes);
}

static CUresult bind_address(enum type type, uint64_t group, CUdevice device, size_t offset_bytes,
                             CUdeviceptr address, size_t size_bytes) {
    ENTER();
    struct object *mapping = object_containing(MAPPING, address);
    REQUIRE(mapping, INVALID_VALUE);
    return bind(object_find(type, group), device, offset_bytes, mapping->parent, size_bytes);
}

/* A negative device stands for all. Each removal changes the list, so the search starts again. */
// NOLINTNEXTLINE(misc-no-recursion): nothing is bound to memory that is itself bound.
void multicast_unbind(struct object *group, CUdevice device, size_t offset_bytes, size_t size_bytes) {
    for (struct object *object = all_objects; object;) {
        if (object->type != BINDING || object->binding.group != group ||
            (device >= 0 && object->device != device) ||
            object->binding.offset_bytes - offset_bytes >= size_bytes) {
            object = object->next;
            continue;
        }
        struct object *physical = object->parent;
        object_destroy(object);
        physical->mappings--;
        vmm_collect(physical);
        object = all_objects;
    }
}

static CUresult unbind(enum type type, uint64_t handle, CUdevice device, size_t offset_bytes,
                       size_t size_bytes) {
    ENTER();
    struct object *group = object_find(type, handle);
    REQUIRE(group, INVALID_VALUE);
    multicast_unbind(group, device, offset_bytes, size_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle, const CUmulticastObjectProp *properties) {
    ENTER();
    struct object *group = object_create(PHYSICAL_MEMORY, NULL);
    group->size_bytes = properties->size;
    *handle = group->handle;
    return CUDA_SUCCESS;
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle group, size_t group_offset,
                            CUmemGenericAllocationHandle memory, size_t offset, size_t size_bytes,
                            unsigned long long flags) {
    return bind_handle(PHYSICAL_MEMORY, group, -1, group_offset, memory, size_bytes);
}

CUresult cuMulticastBindMem_v2(CUmemGenericAllocationHandle group, CUdevice device, size_t group_offset,
                               CUmemGenericAllocationHandle memory, size_t offset, size_t size_bytes,
                               unsigned long long flags) {
    return bind_handle(PHYSICAL_MEMORY, group, device, group_offset, memory, size_bytes);
}

CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle group, size_t group_offset, CUdeviceptr address,
                             size_t size_bytes, unsigned long long flags) {
    return bind_address(PHYSICAL_MEMORY, group, -1, group_offset, address, size_bytes);
}

CUresult cuMulticastBindAddr_v2(CUmemGenericAllocationHandle group, CUdevice device, size_t group_offset,
                                CUdeviceptr address, size_t size_bytes, unsigned long long flags) {
    return bind_address(PHYSICAL_MEMORY, group, device, group_offset, address, size_bytes);
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle group, CUdevice device, size_t offset,
                           size_t size_bytes) {
    return unbind(PHYSICAL_MEMORY, group, device, offset, size_bytes);
}

CUresult cuLogicalEndpointCreate(CUlogicalEndpointId id, const CUlogicalEndpointProp *properties) {
    ENTER();
    REQUIRE(!object_find(ENDPOINT, id), INVALID_VALUE);
    object_create(ENDPOINT, NULL)->handle = id;
    return CUDA_SUCCESS;
}

CUresult cuLogicalEndpointDestroy(CUlogicalEndpointId id) {
    ENTER();
    struct object *endpoint = object_find(ENDPOINT, id);
    REQUIRE(endpoint, INVALID_VALUE);
    multicast_unbind(endpoint, -1, 0, SIZE_MAX);
    object_destroy(endpoint);
    return CUDA_SUCCESS;
}

CUresult cuLogicalEndpointBindMem(CUlogicalEndpointId id, CUdevice device, cuuint64_t endpoint_offset,
                                  CUmemGenericAllocationHandle memory, cuuint64_t offset,
                                  cuuint64_t size_bytes, unsigned long long flags) {
    return bind_handle(ENDPOINT, id, device, endpoint_offset, memory, size_bytes);
}

CUresult cuLogicalEndpointBindAddr(CUlogicalEndpointId id, CUdevice device, cuuint64_t endpoint_offset,
                                   void *address, cuuint64_t size_bytes, unsigned long long flags) {
    return bind_address(ENDPOINT, id, device, endpoint_offset, (uintptr_t)address, size_bytes);
}

CUresult cuLogicalEndpointUnbind(CUlogicalEndpointId id, CUdevice device, cuuint64_t offset,
                                 cuuint64_t size_bytes) {
    return unbind(ENDPOINT, id, device, offset, size_bytes);
}
