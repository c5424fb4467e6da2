/* PyTorch's caching allocator tells its profiler of every block, whether or not the profiler is on. It does
 * so across a library boundary and under its own lock, so the call can be interposed and comes in order. */
#include "agent/loader/exports.h"
#include "agent/pools/pieces.h"

/* c10::reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, c10::Device) */
#define REPORT_SYMBOL "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct torch_device {
    int8_t type, index;
};
enum { TORCH_CUDA = 1 };

typedef void report_function(void *address, int64_t change_bytes, size_t allocated_bytes,
                             size_t reserved_bytes, struct torch_device device);
EXPORT report_function torch_report __asm__(REPORT_SYMBOL);

static int find_real(struct dl_phdr_info *info, size_t size, void *result) {
    struct module module = {
        .bias = info->dlpi_addr, .headers = info->dlpi_phdr, .header_count = info->dlpi_phnum};
    void *found =
        maker_of_module(info->dlpi_name) == MAKER_CULEAK ? NULL : exports_find(&module, REPORT_SYMBOL);
    *(void **)result = found;
    return found != NULL;
}

/* RTLD_NEXT would miss it, since Python loads libraries locally. */
static report_function *real_report(void) {
    static void *real;
    static unsigned known_epoch;
    unsigned epoch = LOAD(modules_epoch);
    if (LIKELY(LOAD(known_epoch) == epoch && LOAD(real))) return real;
    void *found = NULL;
    dl_iterate_phdr(find_real, (void *)&found);
    STORE(real, found);
    STORE(known_epoch, epoch);
    return found;
}

void torch_report(void *address, int64_t change_bytes, size_t allocated_bytes, size_t reserved_bytes,
                  struct torch_device device) {
    static struct call call = {"PyTorch's allocator", NULL, 0, 0};
    if (device.type == TORCH_CUDA && change_bytes > 0)
        pieces_add(CALLER, &call,
                   (struct piece){KIND_TENSOR, (uintptr_t)address, (uint64_t)change_bytes, device.index, 0});
    else if (device.type == TORCH_CUDA)
        pieces_remove(KIND_TENSOR, (uintptr_t)address);
    report_function *real = real_report();
    if (real) real(address, change_bytes, allocated_bytes, reserved_bytes, device);
}
