/* Edges of interposition: what must pass through untouched, and what can't be followed. */
#include <errno.h>

#include "gpu.h"

/* The driver picks the ABI by version, so the hook must follow its answer and not the name. */
CASE(lookup_by_version) {
    __typeof__(cuMemAlloc) *narrow;
    __typeof__(cuMemAlloc_v2) *wide;
    CHECK(cuGetProcAddress_v2("cuMemAlloc", (void **)&narrow, 2000, 0, NULL));
    CHECK(cuGetProcAddress_v2("cuMemAlloc", (void **)&wide, 13000, 0, NULL));
    CUdeviceptr_v1 address_and_canary[2] = {0, 0xabcd};
    CHECK(narrow(address_and_canary, 16) == CUDA_SUCCESS || address_and_canary[1] != 0xabcd);
    CUdeviceptr memory;
    CHECK(wide(&memory, 1000));
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(failed_lookups) {
    void *function = NULL;
    CUdriverProcAddressQueryResult result;
    cuGetProcAddress_v2("cuNoSuchCall", &function, 13000, 0, &result);
    CHECK(function || result != CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    cuGetProcAddress_v2("cuMemAllocAsync", &function, 10000, 0, &result);
    CHECK(function || result != CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    CHECK(dlsym(dlopen("libc.so.6", RTLD_NOW), "cuMemAlloc_v2") || !dlerror());
}

CASE(failed_allocations) {
    CUdeviceptr memory = 0x10000;
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemAlloc_v2(&memory, 0));
    CUmodule module = (CUmodule)0x20000;
    EXPECT(CUDA_ERROR_FILE_NOT_FOUND, cuModuleLoad(&module, "no-such-file.ptx"));
}

CASE(borrowed_handles) {
    CUmemoryPool pool;
    CUlibrary library;
    CUmodule module;
    CHECK(cuDeviceGetMemPool(&pool, 0));
    CHECK(cuLibraryLoadData(&library, idle_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetModule(&module, library));
    launch_kernel(module);
    CHECK(cuLibraryUnload(library));
}

/* A real driver may change errno itself. */
CASE(errno_survives) {
    CUstream stream;
    errno = EDOM;
    CHECK(cuStreamCreate(&stream, 0));
    CHECK(cuStreamDestroy_v2(stream));
    EXPECT(EDOM, errno);
}

/* An address that one thread frees goes straight to another, which must not lose its record. */
static void *churn(void *context) {
    CUdeviceptr memory;
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < 500; i++) {
        CHECK(cuMemAlloc_v2(&memory, 512));
        if (clean || i != 250) CHECK(cuMemFree_v2(memory));
    }
    return NULL;
}

CASE(racing_threads) {
    CUcontext context;
    pthread_t threads[4];
    CHECK(cuCtxGetCurrent(&context));
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, churn, context));
    for (int i = 0; i < 4; i++) CHECK(pthread_join(threads[i], NULL));
}

/* These need the stand-in, which accepts any arguments. */
CASE(old_opengl) { CHECK(cuGLRegisterBufferObject(1)); }

CASE(egl_stream) {
    void *connection;
    CHECK(cuEGLStreamConsumerConnect(&connection, NULL));
}
