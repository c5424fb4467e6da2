/* A third party's library. Where it is installed decides whose it is. */
#include "cuda_api.h"

static CUdeviceptr workspace;
static CUstream stream;

void vendor_lose_buffer(void) {
    CUdeviceptr buffer;
    cuMemAlloc_v2(&buffer, 1000);
}

void vendor_keep_buffer(void) { cuMemAlloc_v2(&workspace, 1000); }

void vendor_keep_stream(void) { cuStreamCreate(&stream, 0); }
