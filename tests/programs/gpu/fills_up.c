/* Fills the GPU slowly enough to be sampled, and runs out. */
#include "gpu.h"

CUdeviceptr batches[8];

NOINLINE static void load_batch(int i) { CHECK(cuMemAlloc_v2(&batches[i], 16 * MIB)); }

CASE(slowly) {
    for (volatile int i = 0; i < 8; i++) load_batch(i), usleep(50000);
    CUdeviceptr memory;
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc_v2(&memory, MIB << 20));
    for (int i = 0; i < 8; i++) CHECK(cuMemFree_v2(batches[i]));
}
