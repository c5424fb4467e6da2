/* Growth. All is released before exit, so only a timeline can tell. CYCLES sets the length. */
#include <culeak.h>
#include <sys/wait.h>
#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

#include "gpu.h"

enum { MAX_KEPT = 512, CACHE_SIZE = 8 };

CUdeviceptr results[MAX_KEPT];
static int oldest, next;

static long cycles(void) { return setting("CYCLES", 60); }

static void drop_oldest(void) {
    CHECK(cuMemFree_v2(results[oldest % MAX_KEPT]));
    results[oldest++ % MAX_KEPT] = 0;
}

static void drop_all(void) {
    while (oldest < next) drop_oldest();
}

NOINLINE static void keep_result(size_t size_bytes) {
    CHECK(cuMemAlloc_v2(&results[next++ % MAX_KEPT], size_bytes));
}

/* The clean twin is a cache that fills and then holds. */
static void serve_request(void) {
    keep_result(MIB);
    if (clean && next - oldest > CACHE_SIZE) drop_oldest();
}

CASE(marked) {
    for (long i = 0; i < cycles(); i++) {
        serve_request();
        culeak_mark("request");
        if (setting("PAUSE_US", 0)) usleep(setting("PAUSE_US", 0));
    }
    drop_all();
}

#ifdef WITH_NVTX
CASE(in_ranges) {
    for (long i = 0; i < cycles(); i++) {
        char name[32];
        snprintf(name, sizeof name, "request%ld", i);
        nvtxRangePushA(setting("NUMBERED", 0) ? name : "request");
        serve_request();
        nvtxRangePop();
    }
    drop_all();
}
#endif

CASE(between_launches) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    for (long i = 0; i < cycles(); i++) {
        serve_request();
        launch_kernel(module);
    }
    drop_all();
    CHECK(cuModuleUnload(module));
}

CASE(after_each_launch) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    for (long i = 0; i < cycles(); i++) {
        launch_kernel(module);
        serve_request();
    }
    drop_all();
    CHECK(cuModuleUnload(module));
}

/* The calls were looked up before the fork. */
BARE_CASE(launches_in_child) {
    int status = 0;
    if (fork()) {
        CHECK(wait(&status) < 0 || status);
        return;
    }
    start();
    between_launches();
    exit(0);
}

CASE(at_a_steady_pace) {
    for (long i = 0; i < cycles(); i++) {
        serve_request();
        usleep(10000);
    }
    if (!setting("KEEP", 0)) drop_all();
}

CASE(ever_larger) {
    for (long i = 1; i <= cycles(); i++) {
        drop_all();
        keep_result(clean ? MIB : i * MIB);
        culeak_mark("request");
    }
    drop_all();
}

/* One site makes a varying number of buffers per request, and keeps one more of them each time. */
CASE(under_churn) {
    unsigned seed = 1;
    for (long i = 1; i <= cycles(); i++) {
        for (int made = 8 + rand_r(&seed) % 8; made > 0; made--) keep_result(4096);
        for (long kept = (clean ? 0 : i) + rand_r(&seed) % 4; next - oldest > kept;) drop_oldest();
        culeak_mark("request");
    }
    drop_all();
}

CASE(sawtooth) {
    for (long i = 1; i <= cycles(); i++) {
        keep_result(MIB);
        culeak_mark("request");
        if (i % 10 == 0) drop_all();
    }
    drop_all();
}

CASE(load_then_work) {
    for (int i = 0; i < 50; i++) keep_result(MIB);
    for (long i = 0; i < cycles(); i++) {
        CUdeviceptr scratch;
        CHECK(cuMemAlloc_v2(&scratch, MIB));
        CHECK(cuMemFree_v2(scratch));
        culeak_mark("step");
    }
    drop_all();
}

CASE(beside_a_scratch_buffer) {
    for (long i = 0; i < cycles(); i++) {
        CUdeviceptr scratch;
        CHECK(cuMemAlloc_v2(&scratch, MIB));
        if (!clean) keep_result(MIB);
        CHECK(cuMemFree_v2(scratch));
        culeak_mark("step");
    }
}

CUevent events[MAX_KEPT];

CASE(event_per_request) {
    for (long i = 0; i < cycles(); i++) {
        CHECK(cuEventCreate(&events[i], 0));
        if (clean) CHECK(cuEventDestroy_v2(events[i]));
        culeak_mark("request");
    }
    for (long i = 0; i < cycles() && !clean; i++) CHECK(cuEventDestroy_v2(events[i]));
}

/* Two call sites on one line are one finding. PACE multiplies what each request keeps. */
CASE(twice_on_a_line) {
    int made = 0;
    for (long i = 0; i < cycles(); i++) {
        for (long j = 0; j < setting("PACE", 1); j++) {
            keep_result(MIB), keep_result(MIB);
            CHECK(cuEventCreate(&events[made++], 0));
        }
        culeak_mark("request");
        usleep(2000);
    }
}

/* The second card is half full before the first begins to fill. */
CASE(beside_a_second_card) {
    CUcontext first, second;
    CUdeviceptr ballast;
    CHECK(cuCtxGetCurrent(&first));
    CHECK(cuDevicePrimaryCtxRetain(&second, 1));
    CHECK(cuCtxSetCurrent(second));
    CHECK(cuMemAlloc_v2(&ballast, 512 * MIB));
    CHECK(cuCtxSetCurrent(first));
    for (long i = 0; i < cycles(); i++) {
        keep_result(MIB);
        culeak_mark("request");
        usleep(5000);
    }
    drop_all();
    CHECK(cuMemFree_v2(ballast));
    CHECK(cuDevicePrimaryCtxRelease(1));
}

BARE_CASE(context_loop) {
    CHECK(cuInit(0));
    for (long i = 0; i < cycles(); i++) {
        CUcontext context;
        CHECK(cuCtxCreate_v4(&context, NULL, 0, 0));
        CHECK(cuCtxDestroy_v2(context));
    }
}

BARE_CASE(reset_loop) {
    CHECK(cuInit(0));
    for (long i = 0; i < cycles(); i++) {
        CUcontext primary;
        CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
        CHECK(cuDevicePrimaryCtxReset(0));
        CHECK(cuDevicePrimaryCtxRelease(0));
    }
}

CASE(launch_loop) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    for (long i = 0; i < cycles(); i++) {
        launch_kernel(module);
        culeak_mark("step");
        if (setting("PAUSE_US", 0)) usleep(setting("PAUSE_US", 0));
    }
    CHECK(cuModuleUnload(module));
}

CASE(two_launches_a_step) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    for (long i = 0; i < cycles(); i++) {
        launch_kernel(module);
        launch_kernel(module);
        culeak_mark("step");
    }
    CHECK(cuModuleUnload(module));
}

/* The clean twin launches only while it starts up. */
CASE(launches_then_loop) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    for (int i = 0; i < 100; i++) {
        if (i < 90 || !clean) launch_kernel(module);
        if (i >= 90 || !clean) culeak_mark("step");
        usleep(10000);
    }
    CHECK(cuModuleUnload(module));
}

/* Stops after each five results, so that a test can take snapshots. */
CASE(in_two_stages) {
    for (volatile int stage = 0; stage < 2; stage++) {
        for (volatile int i = 0; i < 5; i++) keep_result(MIB);
        wait_for_test();
    }
    drop_all();
}
