/* The new versions take their arguments in another order, so a hook that took them for the old would crash.
 */
#include "driver.h"
#include "future_api.h"

static _Atomic int allocation_count;

CUresult cuGetProcAddress_v3(int version, const char *name, void **function) {
    return cuGetProcAddress(name, function, version, 0);
}

CUresult cuMemAlloc_v3(unsigned flags, size_t size_bytes, CUdeviceptr *address) {
    allocation_count++;
    return cuMemAlloc_v2(address, size_bytes);
}

CUresult cuMemAllocNear(CUdeviceptr *address, size_t size_bytes, CUdeviceptr neighbour) {
    return cuMemAlloc_v3(0, size_bytes, address);
}

CUresult cuMemGetAllocationCount(int *count) {
    *count = allocation_count;
    return CUDA_SUCCESS;
}
