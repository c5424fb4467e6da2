/* GPU memory that no allocation call shows. */
#include "gpu.h"

static const char kernels_ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".extern .func (.param .b64 block) malloc(.param .b64 size);\n"
    ".global .align 8 .b64 result;\n"
    ".visible .entry idle() { ret; }\n"
    ".visible .entry deep() {\n"
    "    .local .align 4 .b8 array[10000]; .reg .b32 %index; .reg .b64 %start, %at;\n"
    "    mov.u32 %index, %tid.x; mul.wide.u32 %at, %index, 4; mov.u64 %start, array; add.u64 %at, %at, "
    "%start;\n"
    "    st.local.u32 [%at], %index; ld.local.u32 %index, [array+400]; st.global.u32 [result], %index; ret;\n"
    "}\n"
    ".visible .entry calls_malloc() {\n"
    "    .reg .b64 %block; .param .b64 size; .param .b64 block;\n"
    "    st.param.b64 [size], 4096; call.uni (block), malloc, (size); ld.param.b64 %block, [block];\n"
    "    st.global.u64 [result], %block; ret;\n"
    "}\n";

CUmodule kernels;
CUdeviceptr kept[4];
CUstream kept_stream;
CUgraphExec kept_graphs[40];

/* As cudart does, which gets the quick hook. */
static CUresult (*looked_up_launch(void))(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,
                                          unsigned, unsigned, CUstream, void **, void **) {
    void *function;
    CHECK(cuGetProcAddress_v2("cuLaunchKernel", &function, 12000, 0, NULL));
    return setting("LOOKED_UP", 0) ? function : cuLaunchKernel;
}

NOINLINE static void launch(const char *name, CUstream stream) {
    CUfunction kernel;
    if (!kernels) CHECK(cuModuleLoadData(&kernels, kernels_ptx));
    CHECK(cuModuleGetFunction(&kernel, kernels, name));
    CHECK(looked_up_launch()(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

static void wait_for_samples(void) { usleep(1000 * (useconds_t)setting("WAIT_MS", 0)); }

CASE(mixed) {
    CHECK(cuMemAlloc_v2(&kept[0], 100 * MIB));
    CHECK(cuMemAlloc_v2(&kept[1], 4));
    CHECK(cuStreamCreate(&kept_stream, 0));
    launch("idle", NULL);
    CHECK(cuCtxSynchronize());
    wait_for_samples();
}

CASE(allocates_last) { CHECK(cuMemAlloc_v2(&kept[2], 200 * MIB)); }

CASE(resets) { CHECK(cuDevicePrimaryCtxReset_v2(0)); }

CASE(streams) {
    for (volatile int i = 0; i < 400; i++) {
        CUstream stream;
        CHECK(cuStreamCreate(&stream, 0));
        if (clean) CHECK(cuStreamDestroy_v2(stream));
    }
}

CASE(one_stream_of_many) {
    static CUstream streams[400];
    for (volatile int i = 0; i < 400; i++) CHECK(cuStreamCreate(&streams[i], 0));
    for (volatile int i = 1; i < 400; i++) CHECK(cuStreamDestroy_v2(streams[i]));
    explicit_bzero(streams, sizeof streams);
}

CASE(pools) {
    for (volatile int i = 0; i < 3; i++) {
        CUmemPoolProps place = pool_on(0);
        CUmemoryPool pool;
        CUdeviceptr memory;
        unsigned long long all = ~0ull;
        CHECK(cuMemPoolCreate(&pool, &place));
        CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &all));
        CHECK(cuMemAllocFromPoolAsync(&memory, 64 * MIB, pool, NULL));
        CHECK(cuMemFreeAsync(memory, NULL));
        CHECK(cuCtxSynchronize());
        if (clean) CHECK(cuMemPoolDestroy(pool));
    }
}

/* They pile up with the work, and only the end of their context takes them back. */
BARE_CASE(modules) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    for (volatile int i = 0; i < 40; i++) {
        kernels = NULL;
        launch("idle", NULL);
        CHECK(cuCtxSynchronize());
        usleep(10000);
    }
    CHECK(cuCtxDestroy_v2(context));
}

CASE(graphs) {
    CHECK(cuStreamCreate(&kept_stream, 0));
    for (volatile int i = 0; i < 40; i++) {
        CUgraph graph;
        CHECK(cuStreamBeginCapture_v2(kept_stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        for (int k = 0; k < 512; k++) launch("idle", kept_stream);
        CHECK(cuStreamEndCapture(kept_stream, &graph));
        CHECK(cuGraphInstantiateWithFlags(&kept_graphs[i], graph, 0));
        CHECK(cuGraphDestroy(graph));
        CHECK(cuGraphLaunch(kept_graphs[i], kept_stream));
        CHECK(cuStreamSynchronize(kept_stream));
        usleep(10000);
    }
}

CASE(exported) {
    CUmemAllocationProp place = physical_on(0);
    place.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    for (volatile int i = 0; i < 3; i++) {
        CUmemGenericAllocationHandle memory;
        int fd;
        CHECK(cuMemCreate(&memory, 64 * MIB, &place, 0));
        CHECK(cuMemExportToShareableHandle(&fd, memory, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        CHECK(cuMemRelease(memory));
        if (clean) close(fd);
    }
}

CASE(local_memory) {
    launch(clean ? "idle" : "deep", NULL);
    CHECK(cuCtxSynchronize());
}

/* The driver replaces the local memory that the context began with. */
CASE(stack_limit) { CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, clean ? 1536 : 10000)); }

CASE(device_heap) {
    launch(clean ? "idle" : "calls_malloc", NULL);
    CHECK(cuCtxSynchronize());
}

NOINLINE static void *watchdog(void *unused) {
    CUcontext context;
    pthread_setname_np(pthread_self(), "watchdog");
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    if (clean) {
        kernels = NULL;
        launch("idle", NULL);
    }
    CHECK(cuCtxDestroy_v2(context));
    return NULL;
}

CASE(second_context) {
    pthread_t thread;
    launch("idle", NULL);
    CHECK(pthread_create(&thread, NULL, watchdog, NULL) || pthread_join(thread, NULL));
}

CASE(runs_out) {
    CUdeviceptr memory;
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&memory, MIB << 20));
}

CASE(pinned) {
    static void *volatile buffer;
    CHECK(cuMemAllocHost_v2((void **)&buffer, 64 * MIB));
    memset(buffer, 1, 64 * MIB);
}
