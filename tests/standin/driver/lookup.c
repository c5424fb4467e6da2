/* Both ABIs of cuGetProcAddress. They return the exported symbols, and work before cuInit. */
#include "driver.h"
#include "future_api.h"

static const struct entry {
    const char *name;
    int version;
    bool per_thread;
    void *function;
} entries[] = {
#define CALL(name, suffix, version, parameters) {#name, version, false, (void *)name##suffix},
#define PTSZ(name, suffix, version, parameters) {#name, version, true, (void *)name##suffix##_ptsz},
#define INTEROP CALL
#include "cuda_calls.def"
    {"cuGetProcAddress", FUTURE_VERSION, false, (void *)cuGetProcAddress_v3},
    {"cuMemAlloc", FUTURE_VERSION, false, (void *)cuMemAlloc_v3},
    {"cuMemAllocNear", FUTURE_VERSION, false, (void *)cuMemAllocNear},
    {"cuMemGetAllocationCount", FUTURE_VERSION, false, (void *)cuMemGetAllocationCount},
};

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *result) {
    REQUIRE(name && function, INVALID_VALUE);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *function = NULL;
    int driver_version;
    cuDriverGetVersion(&driver_version);
    /* The table lists a name's ABIs from oldest to newest, each twin after its original. */
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        const struct entry *entry = &entries[i];
        if (strcmp(entry->name, name) != 0 || (entry->per_thread && !per_thread)) continue;
        if (entry->version > driver_version) continue;
        if (entry->version <= version) *function = entry->function;
        outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (result) *result = outcome;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* There are no private tables. The real NVRTC ignores the error and reads the table's size, so it gets one.
 */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    static const size_t empty = sizeof empty;
    *table = &empty;
    return CUDA_ERROR_NOT_SUPPORTED;
}
