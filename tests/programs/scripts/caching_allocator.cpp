/* Puts the tensors of PyTorch's CPU build into the stand-in driver's memory, and tells the profiler of them
 * as the GPU's caching allocator does. It must be loaded globally, before PyTorch. */
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

#include <sys/mman.h>

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(char **address, size_t size_bytes);
}

namespace c10 {
struct Device {
    int8_t type, index;
};
void reportMemoryUsageToProfiler(void *address, int64_t change_bytes, size_t, size_t, Device device);
void reportOutOfMemoryToProfiler(int64_t size_bytes, size_t, size_t, Device device);

namespace cuda::CUDACachingAllocator {
constexpr size_t STEP_BYTES = 512, SEGMENT_STEP_BYTES = 2 << 20;
constexpr Device GPU = {1, 0};

struct Block {
    size_t size_bytes;
    bool is_free, begins_segment;
};

/* Never destroyed, since tensors are freed to the very end. */
static std::map<char *, Block> &blocks = *new std::map<char *, Block>;
static std::mutex lock;
static size_t reserved_bytes;

static std::map<char *, Block>::iterator add_segment(size_t wanted_bytes) {
    const char *limit = getenv("POOL_LIMIT_MIB");
    size_t size_bytes = (wanted_bytes + SEGMENT_STEP_BYTES - 1) / SEGMENT_STEP_BYTES * SEGMENT_STEP_BYTES;
    char *segment = nullptr;
    static void *context;
    if (!context && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0))) abort();
    cuCtxSetCurrent(context);
    if ((limit && reserved_bytes + size_bytes > strtoul(limit, nullptr, 10) << 20) ||
        cuMemAlloc_v2(&segment, size_bytes)) {
        reportOutOfMemoryToProfiler((int64_t)wanted_bytes, 0, reserved_bytes, GPU);
        throw std::bad_alloc();
    }
    pkey_mprotect(segment, size_bytes, PROT_READ | PROT_WRITE,
                  -1); /* By mprotect, it would count as host memory. */
    reserved_bytes += size_bytes;
    return blocks.emplace(segment, Block{size_bytes, true, true}).first;
}

static void *allocate(size_t size_bytes) {
    std::lock_guard<std::mutex> guard(lock);
    auto block = blocks.begin();
    while (block != blocks.end() && !(block->second.is_free && block->second.size_bytes >= size_bytes))
        ++block;
    if (block == blocks.end()) block = add_segment(size_bytes);
    if (block->second.size_bytes > size_bytes)
        blocks[block->first + size_bytes] = {block->second.size_bytes - size_bytes, true, false};
    block->second = {size_bytes, false, block->second.begins_segment};
    reportMemoryUsageToProfiler(block->first, (int64_t)size_bytes, 0, reserved_bytes, GPU);
    return block->first;
}

static void join_next(std::map<char *, Block>::iterator block) {
    auto next = std::next(block);
    if (next == blocks.end() || !block->second.is_free || !next->second.is_free ||
        next->second.begins_segment)
        return;
    block->second.size_bytes += next->second.size_bytes;
    blocks.erase(next);
}

static void release(void *address) {
    std::lock_guard<std::mutex> guard(lock);
    auto block = blocks.find(static_cast<char *>(address));
    reportMemoryUsageToProfiler(address, -(int64_t)block->second.size_bytes, 0, reserved_bytes, GPU);
    block->second.is_free = true;
    join_next(block);
    if (block != blocks.begin()) join_next(std::prev(block));
}
} // namespace cuda::CUDACachingAllocator

void *alloc_cpu(size_t size_bytes) {
    using namespace cuda::CUDACachingAllocator;
    return size_bytes ? allocate((size_bytes + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES) : nullptr;
}

void free_cpu(void *address) {
    if (address) cuda::CUDACachingAllocator::release(address);
}
} // namespace c10
