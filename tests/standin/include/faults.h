/* Switches in the environment of the stand-ins. All are off by default, and sizes are in bytes unless
 * the name ends in MIB.
 *
 *   STANDIN_LOSE_PER_CONTEXT   host memory that the driver loses each time a context starts
 *   STANDIN_LOSE_PER_LAUNCH    ... at each kernel launch
 *   STANDIN_LOSE_AT_EXIT       ... in its exit handler
 *   STANDIN_LOSE_PER_HANDLE    host memory that cublasCreate loses, and cublasDestroy doesn't free
 *   STANDIN_LOSE_PER_USE       host memory that cublasSetStream loses
 *   STANDIN_KEEP_PER_ALLOC     host memory that each cuMemAlloc keeps for good
 *   STANDIN_KEEP_PER_HANDLE    host memory that each cublasCreate keeps until the library's destructor
 *   STANDIN_HIDE_PER_LAUNCH    device memory that each launch takes without a request
 *   STANDIN_VERSION            the release of CUDA that the driver claims, and answers lookups for
 *   STANDIN_FAILED_COPIES      copies from the GPU fail, as after a sticky error
 *   STANDIN_NO_ADDRESSES       cuInit runs out of memory, as it does under AddressSanitizer
 *   STANDIN_NO_DEVICE          cuInit finds no GPU
 *   STANDIN_NVML_BROKEN        nvmlInit fails
 *   STANDIN_NVML_FOLDER        where the driver tells NVML its usage; without it NVML sees no process
 *   STANDIN_NVML_REQUESTS      NVML gives the sum of the requests for video memory, where a context is
 *                              518 MiB, instead of the budget's figure, where it is 64 MiB
 *   STANDIN_NVML_EXTRA_MIB     ... and this much more on each GPU in use
 *   STANDIN_CARD_MIB           each GPU's size, instead of 1024; a larger one still runs out at 1024
 *   STANDIN_OTHERS_MIB         what other processes hold of each GPU
 *   STANDIN_HEAP_REQUESTS      memory is requested and freed by the older escape, 0x4A
 *   STANDIN_REQUEST_MS         how long a request for 200 MiB or more takes to return, once NVML counts it
 *   STANDIN_SHORT_REQUESTS     escape 0x2B has its 32-byte form, instead of the 48-byte one
 *   STANDIN_UNKNOWN_REQUESTS   ... has 56 bytes, as in no known driver
 *   STANDIN_NO_REQUESTS        memory is taken without any ioctl, as on WSL2
 */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdlib.h>
#include <string.h>

static inline size_t fault_setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : 0;
}

static inline void fault_lose_memory(const char *name) {
    size_t size_bytes = fault_setting(name);
    if (size_bytes == 0) return;
    void *volatile block = malloc(size_bytes);
    memset(block, 0, size_bytes);
    block = NULL;
} // NOLINT(clang-analyzer-unix.Malloc): losing it is the point.

static inline void fault_keep_memory(const char *name, void *volatile *list) {
    size_t size_bytes = fault_setting(name);
    if (size_bytes < sizeof *list) return;
    void **block = calloc(1, size_bytes);
    *block = *list;
    *list = block;
}

#endif
