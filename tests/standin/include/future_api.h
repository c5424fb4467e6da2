/* Made-up calls of a release that culeak doesn't know. */
#ifndef FUTURE_API_H
#define FUTURE_API_H

#include "cuda_types.h"

enum { FUTURE_VERSION = 14000 };

#pragma GCC visibility push(default)
CUresult cuGetProcAddress_v3(int version, const char *name, void **function);
CUresult cuMemAlloc_v3(unsigned flags, size_t size_bytes, CUdeviceptr *address);
CUresult cuMemAllocNear(CUdeviceptr *address, size_t size_bytes, CUdeviceptr neighbour);
CUresult cuMemGetAllocationCount(int *count);
#pragma GCC visibility pop

#endif
