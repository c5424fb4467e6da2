/* Uploads batches to the GPU, and forgets each one's buffer. It needs the driver, but no toolkit. */
#include <stdio.h>
#include <stdlib.h>

#include "culeak.h"

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(unsigned long long *address, size_t size_bytes);
int cuMemcpyHtoD_v2(unsigned long long address, const void *source, size_t size_bytes);

static void check(int error) {
    if (error == 0) return;
    fprintf(stderr, "staging: CUDA error %d\n", error);
    exit(1);
}

static void upload_batch(void) {
    static char batch[1 << 20];
    unsigned long long buffer;
    check(cuMemAlloc_v2(&buffer, sizeof batch));
    check(cuMemcpyHtoD_v2(buffer, batch, sizeof batch));
}

int main(void) {
    void *context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    for (int batch = 0; batch < 20; batch++) {
        upload_batch();
        culeak_mark("batch"); /* Optional: it names the cycle in the report. */
    }
    check(cuDevicePrimaryCtxRelease_v2(0));
    puts("20 batches uploaded");
    return 0;
}
