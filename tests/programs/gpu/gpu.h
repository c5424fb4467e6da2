/* The frame of each GPU test program: `PROGRAM [clean] CASE...` runs the named cases, and with `clean` each
 * runs as its correct twin. The programs are valid on a real GPU unless a case says otherwise.
 *
 * Driver calls are linked. With ROUTE_DLSYM, ROUTE_LOOKUP or ROUTE_OLD_LOOKUP the same names are pointers
 * that come from dlsym or from either ABI of cuGetProcAddress.
 *
 * A short loop has a volatile counter, since unrolling it would split one allocation site into several. */
#ifndef GPU_H
#define GPU_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda_types.h"

#define MIB ((size_t)1 << 20)
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))

enum { EXIT_USAGE = 64, EXIT_FAILED_CALL = 70, EXIT_UNSUPPORTED = 77 };

static inline void expect_status(long status, long wanted, const char *call, int line) {
    if (status == wanted) return;
    fprintf(stderr, "line %d: %s gave %ld\n", line, call, status);
    _exit(status == CUDA_ERROR_NOT_SUPPORTED ? EXIT_UNSUPPORTED : EXIT_FAILED_CALL);
}

#define EXPECT(wanted, call) expect_status(call, wanted, #call, __LINE__)
#define CHECK(call) EXPECT(0, call)

#if defined(ROUTE_DLSYM) || defined(ROUTE_LOOKUP) || defined(ROUTE_OLD_LOOKUP)
#define CALL(name, suffix, version, parameters) static CUresult(*name##suffix) parameters;
#define PTSZ(name, suffix, version, parameters) static CUresult(*name##suffix##_ptsz) parameters;
#define INTEROP CALL
#include "cuda_calls.def"

static void *find_call(void *driver, const char *symbol, const char *name, int version, int flags) {
#ifdef ROUTE_DLSYM
    return dlsym(driver, symbol);
#else
    /* Like cudart, ask for the empty name first, and have cuGetProcAddress look itself up. */
    __typeof__(cuGetProcAddress_v2) first = dlsym(driver, "cuGetProcAddress_v2");
    if (!first) first = dlsym(driver, "cuGetProcAddress"); /* A driver of CUDA 11. */
    void *look_up, *function = NULL;
    first("", &look_up, 0, 0, NULL);
#ifdef ROUTE_LOOKUP
    CHECK(first("cuGetProcAddress", &look_up, 12000, 0, NULL));
    ((__typeof__(cuGetProcAddress_v2))look_up)(name, &function, version, flags, NULL);
#else
    CHECK(first("cuGetProcAddress", &look_up, 11030, 0, NULL));
    ((__typeof__(cuGetProcAddress))look_up)(name, &function, version, flags);
#endif
    return function;
#endif
}

static void find_calls(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(!driver);
#define CALL(name, suffix, version, parameters)                                                              \
    name##suffix = find_call(driver, #name #suffix, #name, version, 0);
#define PTSZ(name, suffix, version, parameters)                                                              \
    name##suffix##_ptsz = find_call(driver, #name #suffix "_ptsz", #name, version,                           \
                                    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
#define INTEROP CALL
#include "cuda_calls.def"
}
#else
#include "cuda_api.h"
static void find_calls(void) {}
#endif

static bool clean;

UNUSED static const char idle_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                      ".visible .entry idle()\n{\n    ret;\n}\n";

static inline void release_primary(void) { cuDevicePrimaryCtxRelease(0); }

/* Makes the primary context current and releases it in an exit handler, as cudart does. */
static inline void start(void) {
    static bool started;
    if (started) return;
    started = true;
    CUcontext primary;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
    atexit(release_primary);
}

/* Overwrites dead frames, whose stale pointers would otherwise show through the padding of later ones. */
NOINLINE static void scrub_stack(void) {
    char dead[32 << 10];
    explicit_bzero(dead, sizeof dead);
}

static inline void launch_kernel(CUmodule module) {
    CUfunction idle;
    CHECK(cuModuleGetFunction(&idle, module, "idle"));
    CHECK(cuLaunchKernel(idle, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    CHECK(cuCtxSynchronize());
}

static inline CUmemAllocationProp physical_on(CUdevice device) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

static inline CUmemPoolProps pool_on(CUdevice device) {
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

static inline long setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? atol(text) : otherwise;
}

/* Prints the pid, and waits for a line or the end of the input. */
static inline void wait_for_test(void) {
    char ignored;
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    while (read(STDIN_FILENO, &ignored, 1) < 0) continue;
}

static struct test_case {
    const char *name;
    void (*run)(void);
    bool needs_context;
} cases[64];

#define DEFINE_CASE(function, needs_context)                                                                 \
    NOINLINE static void function(void);                                                                     \
    __attribute__((constructor)) static void add_##function(void) {                                          \
        struct test_case *slot = cases;                                                                      \
        while (slot->name) slot++;                                                                           \
        *slot = (struct test_case){#function, function, needs_context};                                      \
    }                                                                                                        \
    static void function(void)

/* A CASE runs after start(). A BARE_CASE starts the driver itself. */
#define CASE(function) DEFINE_CASE(function, true)
#define BARE_CASE(function) DEFINE_CASE(function, false)

int main(int argc, char **argv) {
    find_calls();
    clean = argc > 1 && strcmp(argv[1], "clean") == 0;
    for (int i = 1 + clean; i < argc; i++) {
        struct test_case *found = cases;
        while (found->name && strcmp(found->name, argv[i]) != 0) found++;
        if (!found->name) return EXIT_USAGE;
        if (found->needs_context) start();
        scrub_stack();
        found->run();
        scrub_stack();
    }
    return 0;
}

#endif
