/* Stands in for PyTorch's libc10.so, and with -DALLOCATOR for the caching allocator that calls into it. */
#include <stdint.h>
#include <stdlib.h>

struct device {
    int8_t type, index;
};
void report(void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
            struct device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

#ifndef ALLOCATOR
long reports;
void report(void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
            struct device device) {
    reports++;
}
#else
int cuMemAlloc_v2(char **address, size_t size_bytes);

enum { BLOCK_BYTES = 1 << 20, SEGMENT_BLOCKS = 3, MAX_BLOCKS = 300 };
static char *blocks[MAX_BLOCKS];
static void *volatile owners[MAX_BLOCKS];
long reserved_bytes;

int tensor_new(void) {
    int i = 0;
    while (owners[i]) i++;
    if (!blocks[i]) {
        if (cuMemAlloc_v2(&blocks[i], (size_t)SEGMENT_BLOCKS * BLOCK_BYTES)) abort();
        for (int next = 1; next < SEGMENT_BLOCKS; next++)
            blocks[i + next] = blocks[i + next - 1] + BLOCK_BYTES;
        reserved_bytes += (long)SEGMENT_BLOCKS * BLOCK_BYTES;
    }
    owners[i] = malloc(200);
    report(blocks[i], BLOCK_BYTES, 0, 0, (struct device){1, 0});
    return i;
}

void tensor_delete(int i) {
    report(blocks[i], -BLOCK_BYTES, 0, 0, (struct device){1, 0});
    free(owners[i]);
    owners[i] = NULL;
}
#endif
