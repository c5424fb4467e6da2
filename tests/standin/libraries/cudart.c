/* Stands in for static cudart, since the real one goes no further than its lookups without NVIDIA's driver.
 *
 *   ASKS_EMPTY_NAME   it starts with the empty name, as from 12.2
 *   SPREAD_OUT        its lookups lie over 60 KB apart, as from 13.1
 *   BY_DLSYM          it does without cuGetProcAddress, as on a driver older than 11.3
 *   NO_ERROR_NAMES    it is no runtime, but someone's own table of the whole driver
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *driver, *context, *library, *unused;
static int (*look_up)(const char *, void *, int, uint64_t, int *);
static int (*init)(int), (*retain)(void **, int), (*reset)(int), (*set_current)(void *);
static int (*allocate)(void **, size_t), (*release)(void *);
static int (*load)(void **, const void *, void *, void *, unsigned, void *, void *, unsigned);

#ifdef BY_DLSYM
#define FIND(place, name, suffix, version) ((place) = dlsym(driver, name suffix))
#else
#define FIND(place, name, suffix, version) look_up(name, &(place), version, 0, NULL)
#endif

NOINLINE static void libcudart_static_fill_table(void) {
#ifdef ASKS_EMPTY_NAME
    FIND(unused, "", "", 0);
#endif
    FIND(init, "cuInit", "", 2000);
#ifdef SPREAD_OUT
    __asm__ volatile(".rept 62000; nop; .endr");
#endif
    FIND(retain, "cuDevicePrimaryCtxRetain", "", 7000);
    FIND(reset, "cuDevicePrimaryCtxReset", "_v2", 11000);
    FIND(set_current, "cuCtxSetCurrent", "", 4000);
    FIND(load, "cuLibraryLoadData", "", 12000);
    FIND(allocate, "cuMemAlloc", "_v2", 3020);
    FIND(release, "cuMemFree", "_v2", 3020);
    FIND(unused, "cuGraphicsUnregisterResource", "", 3000);
    FIND(unused, "cuProfilerStart", "", 4000);
    FIND(unused, "cuGetExportTable", "", 3000);
    __asm__ volatile(""); /* The last is no tail call. */
}

NOINLINE static void libcudart_static_start(void) {
    if (!driver) {
        driver = dlopen("libcuda.so.1", RTLD_NOW);
        look_up = dlsym(driver, "cuGetProcAddress_v2");
        libcudart_static_fill_table();
        init(0);
    }
    if (!context && (retain(&context, 0) || set_current(context))) abort();
    if (!library && load(&library, ".version 7.0\n.target sm_75\n.address_size 64\n", 0, 0, 0, 0, 0, 0))
        abort();
}

#ifndef NO_ERROR_NAMES
const char *cudaGetErrorName(int error) { return error ? "cudaErrorCudartUnloading" : "cudaSuccess"; }
#endif

int cudaMalloc(void **address, size_t size_bytes) {
    libcudart_static_start();
    return allocate(address, size_bytes) ? 2 : 0;
}

int cudaFree(void *address) {
    libcudart_static_start();
    return release(address) ? 1 : 0;
}

int cudaDeviceReset(void) {
    context = NULL;
    return reset(0) ? 1 : 0;
}

int cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version, uint64_t flags,
                                     int *found) {
    libcudart_static_start();
    return look_up(name, function, (int)version, flags, found) ? 1 : 0;
}
