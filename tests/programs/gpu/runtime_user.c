/* A program with the stand-in cudart linked into it, which also finds some of the driver's calls itself. */
#include "gpu.h"

int cudaMalloc(void **address, size_t size_bytes);
int cudaFree(void *address);
int cudaDeviceReset(void);
int cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, uint64_t flags,
                                     int *found);

BARE_CASE(memory) {
    void *address;
    CHECK(cudaMalloc(&address, MIB));
    if (clean) CHECK(cudaFree(address));
}

/* The runtime retains the primary context again after each, and never releases it. */
BARE_CASE(resets) {
    for (volatile int i = 0; i < 60; i++) {
        CHECK(cudaFree(NULL));
        CHECK(cudaDeviceReset());
    }
}

NOINLINE static void use_module(__typeof__(cuModuleLoadData) load, __typeof__(cuModuleUnload) unload) {
    CUmodule module;
    CHECK(load(&module, idle_ptx));
    if (clean) CHECK(unload(module));
}

BARE_CASE(own_lookup_first) {
    void *load, *unload;
    __typeof__(cuGetProcAddress_v2) *look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    CHECK(look_up("cuGetExportTable", &load, 3000, 0, NULL));
    CHECK(look_up("cuModuleLoadData", &load, 2000, 0, NULL));
    CHECK(look_up("cuModuleUnload", &unload, 2000, 0, NULL));
    CHECK(cudaFree(NULL));
    use_module(load, unload);
}

BARE_CASE(entry_point) {
    void *load, *unload;
    CHECK(cudaGetDriverEntryPointByVersion("cuModuleLoadData", &load, 12000, 0, NULL));
    CHECK(cudaGetDriverEntryPointByVersion("cuModuleUnload", &unload, 12000, 0, NULL));
    use_module(load, unload);
}
