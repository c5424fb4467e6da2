/* A libcufft.so.12 that uses the driver as the real one does: by dlsym alone. Not thread-safe. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cuda_api.h"
#include "cuda_libraries.h"

enum { INVALID_PLAN = 1, ALLOC_FAILED = 2, INVALID_TYPE = 3, SETUP_FAILED = 7, MAX_PLANS = 64 };

struct plan {
    CUdeviceptr workspace;
    char factors[4000];
};

static struct {
    __typeof__(cuInit) *cuInit;
    __typeof__(cuCtxGetCurrent) *cuCtxGetCurrent;
    __typeof__(cuCtxSetCurrent) *cuCtxSetCurrent;
    __typeof__(cuDevicePrimaryCtxRetain) *cuDevicePrimaryCtxRetain;
    __typeof__(cuDevicePrimaryCtxRelease) *cuDevicePrimaryCtxRelease;
    __typeof__(cuMemAlloc_v2) *cuMemAlloc_v2;
    __typeof__(cuMemFree_v2) *cuMemFree_v2;
} driver;

/* A handle is an index, so the library itself reaches every plan. */
static struct plan *plans[MAX_PLANS];
/* Made with the first plan, and shared by all. */
static CUdeviceptr twiddles;

static void release_primary(void) { driver.cuDevicePrimaryCtxRelease(0); }

static bool start(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) return false;
#define LOOK_UP(name) driver.name = dlsym(library, #name)
    LOOK_UP(cuInit);
    LOOK_UP(cuCtxGetCurrent);
    LOOK_UP(cuCtxSetCurrent);
    LOOK_UP(cuDevicePrimaryCtxRetain);
    LOOK_UP(cuDevicePrimaryCtxRelease);
    LOOK_UP(cuMemAlloc_v2);
    LOOK_UP(cuMemFree_v2);
    CUcontext primary, current;
    if (driver.cuInit(0) || driver.cuDevicePrimaryCtxRetain(&primary, 0)) return false;
    atexit(release_primary);
    if (driver.cuCtxGetCurrent(&current) == CUDA_SUCCESS && !current) driver.cuCtxSetCurrent(primary);
    return driver.cuMemAlloc_v2(&twiddles, 4096) == CUDA_SUCCESS;
}

int cufftPlan1d(cufftHandle *handle, int points, int type, int batch) {
    if (type != CUFFT_C2C) return INVALID_TYPE;
    if (!twiddles && !start()) return SETUP_FAILED;
    int index = 1;
    while (index < MAX_PLANS && plans[index]) index++;
    CUdeviceptr workspace;
    if (index == MAX_PLANS || driver.cuMemAlloc_v2(&workspace, (size_t)8 * points * batch))
        return ALLOC_FAILED;
    plans[index] = calloc(1, sizeof(struct plan));
    plans[index]->workspace = workspace;
    *handle = index;
    return 0;
}

int cufftPlanMany(cufftHandle *plan, int rank, int *points, int *input_shape, int input_stride,
                  int input_distance, int *output_shape, int output_stride, int output_distance, int type,
                  int batch) {
    int total = 1;
    for (int i = 0; i < rank; i++) total *= points[i];
    return cufftPlan1d(plan, total, type, batch);
}

int cufftDestroy(cufftHandle handle) {
    if (handle <= 0 || handle >= MAX_PLANS || !plans[handle]) return INVALID_PLAN;
    driver.cuMemFree_v2(plans[handle]->workspace);
    free(plans[handle]);
    plans[handle] = NULL;
    return 0;
}
