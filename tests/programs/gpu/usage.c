/* Who holds the GPU's memory. */
#include "gpu.h"

CUdeviceptr weights[3], scratch;

NOINLINE static void load_weights(void) {
    for (volatile int i = 0; i < 3; i++) CHECK(cuMemAlloc_v2(&weights[i], 64 * MIB));
}

NOINLINE static void make_scratch(void) { CHECK(cuMemAlloc_v2(&scratch, MIB)); }

NOINLINE static void ask_too_much(size_t size_bytes) {
    CUdeviceptr memory;
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&memory, size_bytes));
}

/* Runs out twice, and recovers. */
CASE(out_of_memory) {
    make_scratch();
    load_weights();
    if (!clean) ask_too_much(MIB << 20);
    for (int i = 0; i < 3; i++) CHECK(cuMemFree_v2(weights[i]));
    if (!clean) ask_too_much(MIB << 21);
    CHECK(cuMemFree_v2(scratch));
}

/* Holds 192 MiB, and 8 MiB of a pool's 32 MiB, for long enough to be sampled. */
CASE(steady) {
    load_weights();
    CHECK(cuMemAllocAsync(&scratch, 8 * MIB, NULL));
    CHECK(cuCtxSynchronize());
    usleep(1200000);
}
