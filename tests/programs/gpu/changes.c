/* Programs whose faults differ with a setting, for diffs, baselines and jobs. */
#include "gpu.h"

CASE(lost_buffer) {
    CUdeviceptr buffer;
    CHECK(cuMemAlloc_v2(&buffer, 4096));
    if (setting("TRIES_TO_FREE", 0)) cuMemFree_v2(buffer + 16);
}

CASE(lost_holder) {
    static CUdeviceptr *volatile holder;
    holder = calloc(1, sizeof *holder);
    if (setting("HELD_BYTES", 0)) CHECK(cuMemAlloc_v2(holder, setting("HELD_BYTES", 0)));
    holder = NULL;
}

CASE(lost_streams) {
    CUstream stream;
    for (long i = 0; i < setting("STREAMS", 1); i++) CHECK(cuStreamCreate(&stream, 0));
}
