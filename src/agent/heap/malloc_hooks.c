/* The malloc family. Recording makes only raw system calls, so errno is the allocator's. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "agent/growth/shutdown.h"
#include "agent/handles/misuse.h"
#include "agent/heap/allocator.h"
#include "agent/heap/clear.h"
#include "agent/heap/emergency_pool.h"
#include "agent/heap/sampling.h"

/* An allocation under way. It is begun before the allocator is called, whose work then hides the lookup's. */
struct request {
    struct caller caller;
    struct call *call;
    size_t size_bytes;
    struct memo_stack *guess;
};

ALWAYS_INLINE struct request begin(bool recording, struct caller caller, struct call *call,
                                   size_t size_bytes) {
    return (struct request){caller, call, size_bytes,
                            LIKELY(recording) ? sites_guess(caller, size_bytes) : NULL};
}

ALWAYS_INLINE void record(struct request request, void *address) {
    size_t size_bytes = request.size_bytes;
    struct block block = {(uintptr_t)address, size_bytes,
                          sites_of_block(request.caller, request.call, size_bytes, request.guess)};
    if (UNLIKELY(!block.site || !blocks_insert(block))) return;
    heap_count(block, true);
    if (UNLIKELY(size_bytes >= EMERGENCY_POOL_MIN_BYTES)) emergency_pool_consider(block);
}

ALWAYS_INLINE void adopt(struct request request, void *block, size_t valid_bytes) {
    if (UNLIKELY(!block)) return;
    if (UNLIKELY(sampling_is_on())) {
        sampling_note_new(request.size_bytes);
        /* With no scan, only the look for Python's holders reads blocks, and only small ones. */
        if (request.size_bytes >= sampling_below_bytes) valid_bytes = request.size_bytes;
    }
    if (valid_bytes < request.size_bytes)
        clear_block((char *)block + valid_bytes, request.size_bytes - valid_bytes);
    record(request, block);
}

/* Ends a hook that has entered the agent. */
ALWAYS_INLINE void *finish(struct request request, void *block, size_t valid_bytes) {
    adopt(request, block, valid_bytes);
    agent_leave();
    arch_clear_spare_registers();
    return block;
}

/* Ends a hook that has entered the agent, and records nothing. */
ALWAYS_INLINE void *skip(void *block) {
    agent_leave();
    return block;
}

#define ALLOCATION_HOOK(name, size_bytes, valid_bytes, allocate)                                             \
    static struct call call = {name, "free", 0, 0};                                                          \
    bool recording = agent_enter();                                                                          \
    if (recording && sampling_skips(size_bytes)) {                                                           \
        size_t padded = size_bytes;                                                                          \
        return skip(allocate);                                                                               \
    }                                                                                                        \
    struct request request = begin(recording, CALLER, &call, size_bytes);                                    \
    size_t padded = allocator_padded(size_bytes);                                                            \
    void *block = allocate;                                                                                  \
    return LIKELY(recording) ? finish(request, block, valid_bytes) : block

EXPORT HOT_CODE void *malloc(size_t size) { ALLOCATION_HOOK("malloc", size, 0, allocator.malloc(padded)); }

EXPORT HOT_CODE void *calloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
    ALLOCATION_HOOK("calloc", total, total, allocator.calloc(1, padded));
}

EXPORT void *memalign(size_t alignment, size_t size) {
    ALLOCATION_HOOK("memalign", size, 0, allocator.memalign(alignment, padded));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    ALLOCATION_HOOK("aligned_alloc", size, 0, allocator.aligned_alloc(alignment, padded));
}

EXPORT void *valloc(size_t size) {
    ALLOCATION_HOOK("valloc", size, 0, allocator.memalign(os_page_bytes(), padded));
}

EXPORT void *pvalloc(size_t size) {
    size_t rounded = (size + os_page_bytes() - 1) & -os_page_bytes();
    if (rounded < size) rounded = SIZE_MAX;
    ALLOCATION_HOOK("pvalloc", rounded, 0, allocator.memalign(os_page_bytes(), padded));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size) {
    static struct call call = {"posix_memalign", "free", 0, 0};
    bool recording = agent_enter();
    if (recording && sampling_skips(size)) {
        int error = allocator.posix_memalign(block, alignment, size);
        agent_leave();
        return error;
    }
    struct request request = begin(recording, CALLER, &call, size);
    int error = allocator.posix_memalign(block, alignment, allocator_padded(size));
    if (recording) finish(request, error ? NULL : *block, 0);
    return error;
}

HOT_CODE void *heap_allocate(struct caller caller, struct call *call, size_t size_bytes, size_t alignment) {
    bool recording = agent_enter();
    if (recording && sampling_skips(size_bytes))
        return skip(alignment ? allocator.memalign(alignment, size_bytes) : allocator.malloc(size_bytes));
    struct request request = begin(recording, caller, call, size_bytes);
    size_t padded = allocator_padded(size_bytes);
    void *block = alignment ? allocator.memalign(alignment, padded) : allocator.malloc(padded);
    return recording ? finish(request, block, 0) : block;
}

/* A record must go even when the hook is nested, or the scan would find a block that is not there. */
static NOINLINE void forget_unguarded(void *address) {
    struct block block;
    if (sampling_skipped(address) || !blocks_remove((uintptr_t)address, &block) || !*agent_recording) return;
    if (sampling_is_on())
        sampling_count(block, false);
    else
        sites_add(block.site, -1, -(int64_t)block.size_bytes, 0);
}

void *heap_finish(struct caller caller, struct call *call, void *block, size_t size_bytes,
                  size_t valid_bytes) {
    if (block && tls.moving) tls.moving = block;
    if (!sampling_skips(size_bytes)) adopt(begin(true, caller, call, size_bytes), block, valid_bytes);
    tls.moving = NULL;
    agent_leave();
    arch_clear_spare_registers();
    return block;
}

void heap_hold_moving(const void *block) {
    const uint32_t *entry = blocks_entry_at((uintptr_t)block);
    tls.moving_bytes = entry ? blocks_decode(entry, (uintptr_t)block).size_bytes : 0;
    tls.moving = block;
}

void heap_forget(void *block) { forget_unguarded(block); }

ALWAYS_INLINE void count_release(struct caller caller, struct call *call, struct block block) {
    shutdown_before_release();
    heap_count(block, false);
    if (UNLIKELY(misuse_registered_count))
        misuse_check_host_release(caller, call,
                                  (struct range){block.address, block.address + block.size_bytes},
                                  MISTAKE_FREED_REGISTERED);
}

ALWAYS_INLINE void release(struct caller caller, void *address) {
    static struct call call = {"free", NULL, 0, 0};
    if (!address || UNLIKELY(range_holds(allocator_bootstrap_span, (uintptr_t)address))) return;
    if (UNLIKELY(!agent_enter())) {
        forget_unguarded(address);
        allocator.free(address);
        return;
    }
    /* The record goes first: once freed, the address may be another thread's. */
    struct block block;
    if (!sampling_skipped(address) && LIKELY(blocks_remove((uintptr_t)address, &block)))
        count_release(caller, &call, block);
    if (UNLIKELY(range_holds(modules_loader_span, caller_pc(caller)))) modules_notice_free(address);
    allocator.free(address);
    agent_leave();
}

HOT_CODE void heap_free(struct caller caller, void *block) { release(caller, block); }
EXPORT HOT_CODE void free(void *block) { release(CALLER, block); }
EXPORT void free_sized(void *block, size_t size) { release(CALLER, block); }
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) { release(CALLER, block); }

/* `size` of 0 frees in glibc, so it is passed on as it is. */
static void *reallocate(struct caller caller, struct call *call, void *old, size_t size_bytes) {
    size_t bootstrap_bytes = allocator_bootstrap_size(old);
    if (!old || bootstrap_bytes) {
        void *moved = heap_allocate(caller, call, size_bytes, 0);
        if (moved && old) memcpy(moved, old, bootstrap_bytes < size_bytes ? bootstrap_bytes : size_bytes);
        return moved;
    }
    if (!agent_enter()) {
        forget_unguarded(old);
        return allocator.realloc(old, size_bytes ? allocator_padded(size_bytes) : 0);
    }
    if (sampling_skipped(old) && sampling_skips(size_bytes)) return skip(allocator.realloc(old, size_bytes));
    struct block block;
    heap_hold_moving(old);
    bool known = blocks_remove((uintptr_t)old, &block);
    void *moved = allocator.realloc(old, size_bytes ? allocator_padded(size_bytes) : 0);
    if (known && !moved && size_bytes)
        blocks_insert(block);
    else if (known && moved == old)
        heap_count(block, false);
    else if (known && moved != old)
        count_release(caller, call, block);
    return heap_finish(caller, call, moved, size_bytes, known ? block.size_bytes : size_bytes);
}

EXPORT void *realloc(void *block, size_t size) {
    static struct call call = {"realloc", "free", 0, 0};
    return reallocate(CALLER, &call, block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    static struct call call = {"reallocarray", "free", 0, 0};
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total)) return reallocate(CALLER, &call, block, total);
    errno = ENOMEM;
    return NULL;
}

/* The padding stays the agent's: pointers stored there would not be scanned. */
EXPORT size_t malloc_usable_size(void *block) {
    const uint32_t *entry = sampling_skipped(block) ? NULL : blocks_entry_at((uintptr_t)block);
    if (entry) return blocks_decode(entry, (uintptr_t)block).size_bytes;
    size_t bootstrap_bytes = allocator_bootstrap_size(block);
    return bootstrap_bytes ? bootstrap_bytes : NEXT(malloc_usable_size)(block);
}
