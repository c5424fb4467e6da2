#include <stdint.h>
#include <stdlib.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(void *address, size_t size_bytes);
int cuMemFree_v2(uint64_t address);

static void start(void) {
    static void *context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) abort();
}

void clean(void) {
    uint64_t address;
    start();
    if (cuMemAlloc_v2(&address, 4) || cuMemFree_v2(address)) abort();
}

void forgets(void) {
    uint64_t forgotten;
    start();
    if (cuMemAlloc_v2(&forgotten, 4)) abort();
}

void into_int(void) {
    int number[2]; /* The second takes the bytes that would overrun a single int. */
    start();
    if (cuMemAlloc_v2(&number[0], 4)) abort();
    cuMemFree_v2((unsigned)number[0]);
}
