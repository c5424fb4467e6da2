/* GPU memory under --sample, where the only pointer to some lies in a block that is not recorded. */
#include "culeak.h"
#include "gpu.h"

CUdeviceptr *holder;

NOINLINE static void hold_in_small_block(void) {
    holder = malloc(sizeof *holder);
    CHECK(cuMemAlloc_v2(holder, 3 * MIB));
}

NOINLINE static void lose(void) { CHECK(cuMemAlloc_v2(&(CUdeviceptr){0}, 3 * MIB)); }

NOINLINE static void free_twice(void) {
    CUdeviceptr memory;
    CHECK(cuMemAlloc_v2(&memory, 512));
    CHECK(cuMemFree_v2(memory));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree_v2(memory));
}

CASE(mixed) {
    static CUdeviceptr pile[40];
    hold_in_small_block();
    lose();
    for (int i = 0; i < 40; i++) {
        CHECK(cuMemAlloc_v2(&pile[i], 4096));
        culeak_mark("request");
    }
    free_twice();
}
