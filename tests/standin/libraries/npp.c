/* NPP's allocators, which only call the driver. The caller must have a context. */
#include "cuda_api.h"
#include "more_libraries.h"

unsigned char *nppiMalloc_8u_C3(int width, int height, int *step_bytes) {
    CUdeviceptr image;
    size_t pitch;
    if (cuMemAllocPitch_v2(&image, &pitch, (size_t)3 * width, height, 4)) return NULL;
    *step_bytes = (int)pitch;
    return (unsigned char *)image;
}

float *nppsMalloc_32f(size_t count) {
    CUdeviceptr signal;
    return cuMemAlloc_v2(&signal, count * sizeof(float)) ? NULL : (float *)signal;
}

void nppiFree(void *image) { cuMemFree_v2((CUdeviceptr)image); }
void nppsFree(void *signal) { cuMemFree_v2((CUdeviceptr)signal); }
