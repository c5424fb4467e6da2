/* rank VARIABLE: every rank loses 100 B of device memory on a GPU of its own, and rank 2 does so ten times.
 */
#include <stdlib.h>

#include "../../standin/include/cuda_api.h"

static __attribute__((noinline)) void lose(void) {
    CUdeviceptr address;
    if (cuMemAlloc_v2(&address, 100)) abort();
}

int main(int argc, char **argv) {
    const char *given = getenv(argv[1]);
    int rank = given ? (int)strtol(given, NULL, 10) : 0, devices;
    static CUcontext context;
    if (cuInit(0) || cuDeviceGetCount(&devices) || cuDevicePrimaryCtxRetain(&context, rank % devices) ||
        cuCtxSetCurrent(context))
        abort();
    for (volatile int i = 0; i < (rank == 2 ? 10 : 1); i++) lose();
    return 0;
}
