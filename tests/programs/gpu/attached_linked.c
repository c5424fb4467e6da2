/* Linked to the driver and cuBLAS, and first calls most of them after the attach. See tests/attaching.py. */
#include <sys/prctl.h>

#include "host/host.h"

int cuInit(unsigned flags);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuMemAlloc_v2(void **address, size_t size_bytes);
int cuMemFree_v2(void *address);
int cublasCreate_v2(void **handle);

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Under Yama, only an ancestor could attach otherwise. */
    void *context, *address, *handle;
    REQUIRE(cuInit(0) == 0 && cuCtxCreate_v2(&context, 0, 0) == 0 && cuMemAlloc_v2(&address, 4096) == 0);
    dprintf(STDOUT_FILENO, "ready\n");
    for (char line[32]; fgets(line, sizeof line, stdin); dprintf(STDOUT_FILENO, "done\n"))
        REQUIRE(cuMemFree_v2(address) == 0 && cuMemAlloc_v2(&address, 4096) == 0 &&
                cublasCreate_v2(&handle) == 0);
    return 0;
}
