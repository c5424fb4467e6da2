/* Switches in the environment of the stand-ins. Sizes are in bytes, and all are off by default.
 *
 *   STANDIN_LOSE_PER_CONTEXT   host memory that the driver loses each time a context starts
 *   STANDIN_LOSE_PER_LAUNCH    ... at each kernel launch
 *   STANDIN_LOSE_AT_EXIT       ... in its exit handler
 *   STANDIN_LOSE_PER_HANDLE    host memory that cublasCreate loses, and cublasDestroy doesn't free
 *   STANDIN_LOSE_PER_USE       host memory that cublasSetStream loses
 *   STANDIN_KEEP_PER_ALLOC     host memory that each cuMemAlloc keeps for good
 *   STANDIN_KEEP_PER_HANDLE    host memory that each cublasCreate keeps until the library's destructor
 *   STANDIN_HIDE_PER_LAUNCH    device memory that each launch takes, seen by NVML alone
 *   STANDIN_VERSION            the release of CUDA that the driver claims, and answers lookups for
 *   STANDIN_NO_DEVICE          cuInit finds no GPU
 *   STANDIN_NVML_BROKEN        nvmlInit fails
 *   STANDIN_NVML_FOLDER        where the driver tells NVML its usage; without it NVML sees no process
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
