/* What keeps a GPU resource, and what only seems to. */
#include "cuda_libraries.h"
#include "culeak.h"
#include "gpu.h"

static const char variable_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .global .align 8 .b64 field;\n.visible .entry idle() { ret; }\n";

CUdeviceptr table, scratch;
CUmodule module;
cufftHandle plan, *boxed_plan, cache[4];

/* A table in device memory has the rows' addresses. The clean twin keeps the table. */
CASE(device_table) {
    CUdeviceptr rows[3], own;
    for (volatile int i = 0; i < 3; i++) CHECK(cuMemAlloc_v2(&rows[i], MIB));
    CHECK(cuMemAlloc_v2(&own, sizeof rows));
    CHECK(cuMemcpyHtoD_v2(own, rows, sizeof rows));
    if (clean) table = own;
}

CASE(managed_table) {
    CUdeviceptr own;
    CHECK(cuMemAllocManaged(&own, 16, CU_MEM_ATTACH_GLOBAL));
    *(void **)own = malloc(1234);
    if (clean) table = own;
}

CASE(device_variable) {
    CUdeviceptr field, memory;
    size_t size_bytes;
    CHECK(cuModuleLoadData(&module, variable_ptx));
    CHECK(cuModuleGetGlobal_v2(&field, &size_bytes, module, "field"));
    CHECK(cuMemAlloc_v2(&memory, MIB));
    if (clean) CHECK(cuMemcpyHtoD_v2(field, &memory, sizeof memory));
}

static void *exit_here(void *unused) { exit(0); }

CASE(exits_on_another_thread) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exit_here, NULL) || pthread_join(thread, NULL));
}

static CUdeviceptr *owner;

/* As cudart does once it has shut down, this fails without calling the driver. */
static void destroy_owner(void) {
    *(volatile CUdeviceptr *)owner = 0;
    free(owner);
}

BARE_CASE(late_destructor) {
    atexit(destroy_owner);
    start();
    owner = malloc(sizeof *owner);
    CHECK(cuMemAlloc_v2(owner, 8 * MIB));
    if (!clean) *(volatile CUdeviceptr *)owner = 0;
}

NOINLINE static void solve(void) {
    CUdeviceptr work;
    CHECK(cuMemAlloc_v2(clean ? &scratch : &work, 64 * MIB));
}

CASE(reused_address) {
    CHECK(cuMemAlloc_v2(&scratch, 64 * MIB));
    CHECK(cuMemFree_v2(scratch));
    solve();
}

CASE(frees_null) {
    for (volatile int i = 0; i < 5; i++) {
        CUdeviceptr memory;
        CHECK(cuMemAlloc_v2(&memory, MIB));
        if (clean) CHECK(cuMemFree_v2(memory));
        CHECK(cuMemFree_v2(0));
    }
}

/* As in cudart, the release fails before it reaches the driver. */
static void give_back(void *buffer) {}

CASE(frees_in_callback) {
    void *buffer;
    CHECK(cuMemAllocHost_v2(&buffer, MIB));
    CHECK(cuLaunchHostFunc(NULL, give_back, buffer));
    CHECK(cuCtxSynchronize());
    if (clean) CHECK(cuMemFreeHost(buffer));
}

CASE(plan_in_global) { CHECK(cufftPlan1d(&plan, 4096, CUFFT_C2C, 1)); }

CASE(plan_in_block) {
    cufftHandle *box = malloc(sizeof *box);
    CHECK(cufftPlan1d(box, 4096, CUFFT_C2C, 1));
    if (clean) boxed_plan = box;
}

CASE(plan_copied) {
    cufftHandle made;
    CHECK(cufftPlan1d(&made, 4096, CUFFT_C2C, 1));
    plan = made;
}

/* The faulty twin never evicts. */
CASE(plan_cache) {
    for (int i = 0; i < 40; i++) {
        cufftHandle made;
        if (clean && i >= 4) CHECK(cufftDestroy(cache[i % 4]));
        CHECK(cufftPlan1d(&made, 4096, CUFFT_C2C, 1));
        cache[i % 4] = made;
        culeak_mark("request");
    }
}
