/* PyTorch's caching allocator tells its profiler of every block, whether or not the profiler is on. It does
 * so across a library boundary and under its own lock, so the call can be interposed and comes in order. */
#include "agent/loader/exports.h"
#include "agent/pools/pieces.h"
#include "agent/pools/tensors.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
/* c10::reportOutOfMemoryToProfiler(int64_t, size_t, size_t, c10::Device) */
#define FAILURE_SYMBOL "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

struct torch_device {
    int8_t type, index;
};
enum { TORCH_CUDA = 1 };

typedef void report_function(void *address, int64_t change_bytes, size_t allocated_bytes,
                             size_t reserved_bytes, struct torch_device device);
EXPORT report_function torch_report __asm__(REPORT_SYMBOL);

typedef void failure_function(int64_t size_bytes, size_t allocated_bytes, size_t reserved_bytes,
                              struct torch_device device);
EXPORT failure_function torch_report_failure __asm__(FAILURE_SYMBOL);

static struct call call = {"PyTorch's allocator", NULL, 0, 0};

struct search {
    const char *symbol;
    void *function;
};

static int look_in(struct dl_phdr_info *info, size_t size, void *state) {
    struct search *search = state;
    struct module module = {
        .bias = info->dlpi_addr, .headers = info->dlpi_phdr, .header_count = info->dlpi_phnum};
    search->function =
        maker_of_module(info->dlpi_name) == MAKER_CULEAK ? NULL : exports_find(&module, search->symbol);
    return search->function != NULL;
}

/* RTLD_NEXT would miss it, since Python loads libraries locally. */
static void *find_real(const char *symbol) {
    struct search search = {symbol, NULL};
    dl_iterate_phdr(look_in, &search);
    return search.function;
}

static report_function *real_report(void) {
    static void *real;
    static unsigned known_epoch;
    unsigned epoch = LOAD(modules_epoch);
    if (LIKELY(LOAD(known_epoch) == epoch && LOAD(real))) return real;
    void *found = find_real(REPORT_SYMBOL);
    STORE(real, found);
    STORE(known_epoch, epoch);
    return found;
}

void torch_report(void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
                  struct torch_device device) {
    if (device.type == TORCH_CUDA && change_bytes > 0)
        pieces_add(CALLER, &call,
                   &(struct piece){KIND_TENSOR, (uintptr_t)address, (uint64_t)change_bytes, device.index, 0});
    else if (device.type == TORCH_CUDA && !pieces_remove(KIND_TENSOR, (uintptr_t)address) && *agent_recording)
        ADD(ledger->attachment.earlier.gpu_bytes, (uint64_t)-change_bytes);
    report_function *real = real_report();
    if (real) real(address, change_bytes, allocated_bytes, reserved_bytes, device);
}

/* It comes just before the error is thrown, also where a limit of PyTorch's own is the cause. */
void torch_report_failure(int64_t size_bytes, size_t allocated_bytes, size_t reserved_bytes,
                          struct torch_device device) {
    if (device.type == TORCH_CUDA) tensors_ran_out(CALLER, &call, (uint64_t)size_bytes, device.index);
    failure_function *real = find_real(FAILURE_SYMBOL);
    if (real) real(size_bytes, allocated_bytes, reserved_bytes, device);
}
