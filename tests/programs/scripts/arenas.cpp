/* With -DXLA, -DONNX or -DRMM, a library with that pool's names and layout. With -DUSER too, a program that
 * keeps one more piece of it at each cycle unless it is told to be clean. */
#include <cstddef>
#include <cstring>
#include <vector>

#include <culeak.h>

extern "C" {
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(char **address, size_t size_bytes);
}

constexpr size_t PIECE_BYTES = 1 << 20, SEGMENT_PIECES = 4;

void *pool_take();
void pool_give_back(void *piece);
void *take_from_segments();
void put_back(void *piece);

#if defined(RMM)
namespace rmm::_RMM_99_01::mr::detail {
struct block {
    void *pointer;
    size_t size_bytes;
    bool is_head;
};
struct split_block {
    block taken, rest;
};
struct pool_memory_resource_impl {
    split_block allocate_from_block(const block &from, size_t size_bytes);
    block free_block(void *pointer, size_t size_bytes);
};
} // namespace rmm::_RMM_99_01::mr::detail
using rmm::_RMM_99_01::mr::detail::block, rmm::_RMM_99_01::mr::detail::split_block;
using Pool = rmm::_RMM_99_01::mr::detail::pool_memory_resource_impl;
#endif

#ifdef USER
#ifdef RMM
/* RMM's headers have this part, so it lies in its users. */
static Pool pool;
void *pool_take() {
    return pool.allocate_from_block({take_from_segments(), PIECE_BYTES, true}, PIECE_BYTES).taken.pointer;
}
void pool_give_back(void *piece) { put_back(pool.free_block(piece, PIECE_BYTES).pointer); }
#endif

int main(int count, char **arguments) {
    void *context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    for (int cycle = 0; cycle < 30; cycle++) {
        void *piece = pool_take();
        if (count > 1 && strcmp(arguments[1], "clean") == 0) pool_give_back(piece);
        culeak_mark("request");
    }
}
#else
static std::vector<void *> &idle = *new std::vector<void *>, &segments = *new std::vector<void *>;

void *take_from_segments() {
    char *segment;
    if (idle.empty() && cuMemAlloc_v2(&segment, SEGMENT_PIECES * PIECE_BYTES) == 0) {
        segments.push_back(segment);
        for (size_t i = SEGMENT_PIECES; i-- > 0;) idle.push_back(segment + i * PIECE_BYTES);
    }
    void *piece = idle.back();
    idle.pop_back();
    return piece;
}

void put_back(void *piece) { idle.push_back(piece); }

#if defined(XLA)
namespace tsl {
struct AllocationAttributes {
    bool retry_on_failure;
};
struct __attribute__((visibility("hidden"))) BFCAllocator {
    virtual void *AllocateRaw(size_t alignment, size_t size_bytes) {
        return AllocateRaw(alignment, size_bytes, {true});
    }
    virtual void *AllocateRaw(size_t, size_t, const AllocationAttributes &) { return take_from_segments(); }
    virtual void DeallocateRaw(void *piece) { put_back(piece); }
};
} // namespace tsl
static tsl::BFCAllocator *volatile pool = new tsl::BFCAllocator;
void *pool_take() { return pool->AllocateRaw(256, PIECE_BYTES); }
void pool_give_back(void *piece) { pool->DeallocateRaw(piece); }
#elif defined(ONNX)
namespace onnxruntime {
struct BFCArena {
    virtual ~BFCArena() = default;
    virtual void *Alloc(size_t) { return take_from_segments(); }
    virtual bool IsStreamAware() { return false; }
    virtual void *AllocOnStream(size_t size_bytes, void *) { return Alloc(size_bytes); }
    virtual void Free(void *piece) { put_back(piece); }
    virtual void *Reserve(size_t) { return nullptr; }
};
#ifndef OLD
struct StreamAwareBFCArena : BFCArena {
    bool IsStreamAware() override { return true; }
};
#else
using StreamAwareBFCArena = BFCArena;
#endif
} // namespace onnxruntime
onnxruntime::BFCArena *volatile plain_pool = new onnxruntime::BFCArena,
                                *volatile pool = new onnxruntime::StreamAwareBFCArena;
void *pool_take() { return pool->AllocOnStream(PIECE_BYTES, nullptr); }
void pool_give_back(void *piece) { pool->Free(piece); }
#elif defined(RMM)
split_block Pool::allocate_from_block(const block &from, size_t) { return {from, {}}; }
block Pool::free_block(void *pointer, size_t size_bytes) { return {pointer, size_bytes, true}; }
#endif
#endif
