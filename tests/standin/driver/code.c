/* Modules, libraries and link states. No code is read: a kernel is just its name, in whatever module. */
#include <unistd.h>

#include "driver.h"

#define MAX_NAME_BYTES 256

/* A function's handle is the address of its name. */
static char kernel_names[MAX_KERNELS][MAX_NAME_BYTES];
static int kernel_count;

int kernel_find(CUfunction function) {
    for (int kernel = 0; kernel < kernel_count; kernel++)
        if ((char *)function == kernel_names[kernel]) return kernel;
    return -1;
}

const char *kernel_name(int kernel) { return kernel_names[kernel]; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    REQUIRE(image, INVALID_VALUE);
    return handle_create(MODULE, module);
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    REQUIRE(access(path, R_OK) == 0, FILE_NOT_FOUND);
    return handle_create(MODULE, module);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options,
                            void **values) {
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return cuModuleLoadData(module, image);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER_CONTEXT();
    REQUIRE(module, INVALID_HANDLE);
    REQUIRE(name && strlen(name) < MAX_NAME_BYTES, INVALID_VALUE);
    int kernel = 0;
    while (kernel < kernel_count && strcmp(kernel_names[kernel], name) != 0) kernel++;
    REQUIRE(kernel < MAX_KERNELS, OUT_OF_MEMORY);
    if (kernel == kernel_count) memcpy(kernel_names[kernel_count++], name, strlen(name) + 1);
    *function = (CUfunction)kernel_names[kernel];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function) {
    ENTER();
    int kernel = kernel_find(function);
    REQUIRE(name && kernel >= 0, INVALID_VALUE);
    *name = kernel_name(kernel);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return handle_destroy(MODULE, module); }

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                           unsigned count) {
    REQUIRE(image && (count == 0 || (options && values)), INVALID_VALUE);
    return handle_create_global(LIBRARY, library);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options, void **values,
                               unsigned count) {
    REQUIRE(access(path, R_OK) == 0, FILE_NOT_FOUND);
    return cuLibraryLoadData(library, path, jit_options, jit_values, jit_count, options, values, count);
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    ENTER_CONTEXT();
    struct object *owner = handle_find(LIBRARY, library);
    REQUIRE(owner, INVALID_HANDLE);
    *module = owner->state;
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) { return handle_destroy(LIBRARY, library); }

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *link) {
    return handle_create(LINK, link);
}

CUresult cuLinkDestroy(CUlinkState link) { return handle_destroy(LINK, link); }
