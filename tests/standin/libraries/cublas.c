/* A libcublas.so.13 that uses the driver as the real one does: one dlsym, then cuGetProcAddress. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#include "cuda_api.h"
#include "cuda_libraries.h"
#include "faults.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, WORKSPACES = 3, EVENTS = 18 };

static const size_t workspace_bytes[WORKSPACES] = {1024, 128 << 10, 64 << 20};

static void *volatile kept;

__attribute__((destructor)) static void free_kept(void) {
    for (void **block; (block = kept); free(block)) kept = *block;
}

struct cublas_handle {
    CUdeviceptr workspaces[WORKSPACES];
    CUevent events[EVENTS];
    void *heuristics;
};

static struct {
    __typeof__(cuInit) *cuInit;
    __typeof__(cuCtxGetCurrent) *cuCtxGetCurrent;
    __typeof__(cuCtxSetCurrent) *cuCtxSetCurrent;
    __typeof__(cuDevicePrimaryCtxRetain) *cuDevicePrimaryCtxRetain;
    __typeof__(cuDevicePrimaryCtxRelease) *cuDevicePrimaryCtxRelease;
    __typeof__(cuLibraryLoadData) *cuLibraryLoadData;
    __typeof__(cuMemAlloc_v2) *cuMemAlloc;
    __typeof__(cuMemFree_v2) *cuMemFree;
    __typeof__(cuEventCreate) *cuEventCreate;
    __typeof__(cuEventDestroy_v2) *cuEventDestroy;
} driver;

/* Made by the first cublasCreate, and not released by any cublasDestroy. */
static struct {
    bool ready;
    CUcontext primary;
    CUlibrary kernels[2];
    void *volatile tables;
} shared;

static void release_primary(void) { driver.cuDevicePrimaryCtxRelease(0); }

static void start(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress_v2) *look_up = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!look_up) return;
#define LOOK_UP(name, version) look_up(#name, (void **)&driver.name, version, 0, NULL)
    LOOK_UP(cuInit, 2000);
    LOOK_UP(cuCtxGetCurrent, 4000);
    LOOK_UP(cuCtxSetCurrent, 4000);
    LOOK_UP(cuDevicePrimaryCtxRetain, 7000);
    LOOK_UP(cuDevicePrimaryCtxRelease, 7000);
    LOOK_UP(cuLibraryLoadData, 12000);
    LOOK_UP(cuMemAlloc, 3020);
    LOOK_UP(cuMemFree, 3020);
    LOOK_UP(cuEventCreate, 2000);
    LOOK_UP(cuEventDestroy, 4000);
    if (driver.cuInit(0) || driver.cuDevicePrimaryCtxRetain(&shared.primary, 0)) return;
    atexit(release_primary);
    for (int i = 0; i < 2; i++)
        driver.cuLibraryLoadData(&shared.kernels[i], "kernels", NULL, NULL, 0, NULL, NULL, 0);
    shared.tables = calloc(1, 29944);
    shared.ready = true;
}

int cublasCreate_v2(cublasHandle_t *result) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    CUcontext current;
    if (!shared.ready || driver.cuCtxGetCurrent(&current)) return NOT_INITIALIZED;
    if (!current) driver.cuCtxSetCurrent(shared.primary);

    struct cublas_handle *handle = calloc(1, sizeof *handle);
    handle->heuristics = calloc(1, 68000);
    CUresult failed = CUDA_SUCCESS;
    for (int i = 0; i < WORKSPACES && !failed; i++)
        failed = driver.cuMemAlloc(&handle->workspaces[i], workspace_bytes[i]);
    for (int i = 0; i < EVENTS && !failed; i++)
        failed = driver.cuEventCreate(&handle->events[i], CU_EVENT_DISABLE_TIMING);
    if (failed) {
        cublasDestroy_v2(handle);
        return ALLOC_FAILED;
    }
    fault_lose_memory("STANDIN_LOSE_PER_HANDLE");
    fault_keep_memory("STANDIN_KEEP_PER_HANDLE", &kept);
    *result = handle;
    return 0;
}

int cublasDestroy_v2(cublasHandle_t handle) {
    if (!handle) return NOT_INITIALIZED;
    for (int i = 0; i < WORKSPACES; i++) driver.cuMemFree(handle->workspaces[i]);
    for (int i = 0; i < EVENTS && handle->events[i]; i++) driver.cuEventDestroy(handle->events[i]);
    free(handle->heuristics);
    free(handle);
    return 0;
}

int cublasSetStream_v2(cublasHandle_t handle, void *stream) {
    fault_lose_memory("STANDIN_LOSE_PER_USE");
    return handle ? 0 : NOT_INITIALIZED;
}
