/* Memory that is bound to a multicast object or a logical endpoint. BIND in the environment picks the call.
 * These need the stand-in: a real group has to be given its devices first. */
#include "gpu.h"

enum { BY_HANDLE, BY_HANDLE_V2, BY_ADDRESS, BY_ADDRESS_V2, ENDPOINT_BY_HANDLE, ENDPOINT_BY_ADDRESS };
enum { ENDPOINT_ID = 5 };
#define PART_BYTES (2 * MIB)

typedef CUmemGenericAllocationHandle handle;

static bool is_endpoint(void) { return setting("BIND", 0) >= ENDPOINT_BY_HANDLE; }

NOINLINE static handle make_group(void) {
    handle group = ENDPOINT_ID;
    CUmulticastObjectProp properties = {.numDevices = 2, .size = 2 * PART_BYTES};
    CHECK(is_endpoint() ? cuLogicalEndpointCreate(ENDPOINT_ID, NULL)
                        : cuMulticastCreate(&group, &properties));
    return group;
}

static void release_group(handle group) {
    CHECK(is_endpoint() ? cuLogicalEndpointDestroy(ENDPOINT_ID) : cuMemRelease(group));
}

static void unbind(handle group, CUdevice device, size_t offset) {
    CHECK(is_endpoint() ? cuLogicalEndpointUnbind(ENDPOINT_ID, device, offset, PART_BYTES)
                        : cuMulticastUnbind(group, device, offset, PART_BYTES));
}

static CUresult bind(handle group, CUdevice device, size_t offset, handle memory, CUdeviceptr address) {
    switch (setting("BIND", 0)) {
    case BY_HANDLE: return cuMulticastBindMem(group, offset, memory, 0, PART_BYTES, 0);
    case BY_HANDLE_V2: return cuMulticastBindMem_v2(group, device, offset, memory, 0, PART_BYTES, 0);
    case BY_ADDRESS: return cuMulticastBindAddr(group, offset, address, PART_BYTES, 0);
    case BY_ADDRESS_V2: return cuMulticastBindAddr_v2(group, device, offset, address, PART_BYTES, 0);
    case ENDPOINT_BY_HANDLE:
        return cuLogicalEndpointBindMem(ENDPOINT_ID, device, offset, memory, 0, PART_BYTES, 0);
    default: return cuLogicalEndpointBindAddr(ENDPOINT_ID, device, offset, (void *)address, PART_BYTES, 0);
    }
}

/* Leaves the binding as the memory's only use. */
NOINLINE static void add_part(handle group, CUdevice device, size_t offset) {
    handle memory;
    CUdeviceptr address;
    CUmemAllocationProp properties = physical_on(device);
    CHECK(cuMemCreate(&memory, PART_BYTES, &properties, 0));
    CHECK(cuMemAddressReserve(&address, PART_BYTES, 0, 0, 0));
    CHECK(cuMemMap(address, PART_BYTES, 0, memory, 0));
    CHECK(bind(group, device, offset, memory, address));
    CHECK(cuMemUnmap(address, PART_BYTES));
    CHECK(cuMemAddressFree(address, PART_BYTES));
    CHECK(cuMemRelease(memory));
}

CASE(group_goes) {
    handle group = make_group();
    add_part(group, 0, 0);
    add_part(group, 1, 0);
    if (clean) release_group(group);
}

/* The part that stays shares its device with one that is unbound, and its offset with the other. */
CASE(one_stays_bound) {
    static volatile handle group;
    group = make_group();
    add_part(group, 0, PART_BYTES);
    add_part(group, 1, 0);
    add_part(group, 1, PART_BYTES);
    unbind(group, 0, PART_BYTES);
    unbind(group, 1, 0);
}

CASE(group_is_only_mapped) {
    static CUdeviceptr address;
    handle group = make_group();
    add_part(group, 0, 0);
    CHECK(cuMemAddressReserve(&address, 2 * PART_BYTES, 0, 0, 0));
    CHECK(cuMemMap(address, 2 * PART_BYTES, 0, group, 0));
    release_group(group);
    if (clean) CHECK(cuMemUnmap(address, 2 * PART_BYTES));
}
