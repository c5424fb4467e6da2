/* Loses a host block that holds the only pointer to device memory. */
#include <stdlib.h>

#include "include/cuda_api.h"

static void *volatile sink;

static __attribute__((noinline)) int make_holder(void) {
    CUdeviceptr *holder = malloc(sizeof *holder);
    sink = holder;
    return cuMemAlloc_v2(holder, 4096);
}

int main(void) {
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || make_holder())
        return 1;
    sink = NULL;
    return 0;
}
