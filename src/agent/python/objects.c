#include "agent/python/objects.h"

#include <stdlib.h>

#include "agent/frames/interpreters.h"
#include "agent/handles/resources.h"
#include "agent/heap/sampling.h"
#include "agent/python/api.h"
#include "agent/scan/python_allocators.h"
#include "agent/sites/countdown.h"
#include "agent/sites/sites.h"

enum { GRAIN_BYTES = 16, FILTER_SLOTS = 1 << 16 };
enum { DOMAIN_MEMORY = 1, DOMAIN_OBJECT, DOMAIN_COUNT };

static struct python_allocator real[DOMAIN_COUNT];
static bool is_started;
static size_t clears_up_to_bytes;
static bool
    serves_all_sizes; /* As mimalloc does. With pymalloc, a large object comes from malloc and is a block. */

/* How many samples have each hash, so that nearly every release is settled by one load. */
static uint8_t filter[FILTER_SLOTS];

static THREAD_LOCAL struct countdown countdown;

/* Neighbours share a slot, so that a whole pool needs one cache line. */
ALWAYS_INLINE uint8_t *filter_slot(const void *object) {
    return &filter[((uintptr_t)object >> 8 ^ (uintptr_t)object >> 24) % FILTER_SLOTS];
}

static NOINLINE void sample(struct caller caller, void *object, size_t size_bytes) {
    static struct call call = {"Python's allocator", NULL, 0, 0};
    bool is_exact = size_bytes >= EXACT_OBJECT_BYTES;
    if (!is_exact) countdown_choose_next(&countdown, size_bytes);
    if (!object || scripts_are_hidden || *filter_slot(object) == UINT8_MAX || !agent_enter()) return;
    struct resource record = {.value = (uintptr_t)object,
                              .bytes = is_exact ? size_bytes : SAMPLE_PERIOD_BYTES,
                              .site = sites_of_call(caller, &call, KIND_OBJECT, -1, 0),
                              .family = FAMILY_SAMPLED_OBJECT};
    record.target = (uint32_t)(record.bytes / (size_bytes ? size_bytes : 1));
    ADD(*filter_slot(object), 1);
    resources_put_back(record);
    sites_add(record.site, record.target, (int64_t)record.bytes, record.target);
    arch_clear_scratch_registers();
    agent_leave();
}

static NOINLINE void forget_if_sampled(void *object) {
    struct resource record;
    if (!agent_enter()) return;
    if (resources_take(FAMILY_SAMPLED_OBJECT, (uintptr_t)object, 0, &record)) {
        ADD(*filter_slot(object), -1);
        sites_add(record.site, -(int64_t)record.target, -(int64_t)record.bytes, 0);
    }
    agent_leave();
}

ALWAYS_INLINE void *count(struct caller caller, void *object, size_t size_bytes) {
    sites_in_object_allocator = false;
    if (UNLIKELY(size_bytes > PYMALLOC_LARGEST_BYTES)) {
        if (serves_all_sizes &&
            (size_bytes >= EXACT_OBJECT_BYTES || !countdown_passes(&countdown, size_bytes)))
            sample(caller, object, size_bytes);
        return object;
    }
    size_bytes = (size_bytes + GRAIN_BYTES - 1) & -GRAIN_BYTES;
    if (UNLIKELY(!countdown_passes(&countdown, size_bytes))) sample(caller, object, size_bytes);
    return object;
}

/* An object leaves parts of its place as a dead one had them, and those words would hide lost blocks. A call
 * of memset would cost more than these few stores. */
ALWAYS_INLINE void *allocate(int domain, void *context, size_t size_bytes) {
    if (UNLIKELY(size_bytes > clears_up_to_bytes)) return real[domain].malloc(context, size_bytes);
    size_bytes = (size_bytes + GRAIN_BYTES - 1) & -GRAIN_BYTES;
    typedef uint64_t __attribute__((vector_size(GRAIN_BYTES), aligned(1))) grain;
    volatile grain *place = real[domain].malloc(context, size_bytes);
    for (size_t i = 0; LIKELY(place) && i < size_bytes / GRAIN_BYTES; i++) place[i] = (grain){0};
    return (void *)place;
}

/* The context stays the real allocator's, so that a thread may call while the hooks are half in place. */
#define HOOKS(name, domain)                                                                                  \
    static void *name##_malloc(void *context, size_t size) {                                                 \
        sites_in_object_allocator = true;                                                                    \
        return count(CALLER, allocate(domain, context, size), size);                                         \
    }                                                                                                        \
    static void *name##_calloc(void *context, size_t number, size_t size) {                                  \
        sites_in_object_allocator = true;                                                                    \
        return count(CALLER, real[domain].calloc(context, number, size), number * size);                     \
    }                                                                                                        \
    static void *name##_realloc(void *context, void *object, size_t size) {                                  \
        if (UNLIKELY(*filter_slot(object))) forget_if_sampled(object);                                       \
        sites_in_object_allocator = true;                                                                    \
        object = object ? real[domain].realloc(context, object, size) : allocate(domain, context, size);     \
        return count(CALLER, object, size);                                                                  \
    }                                                                                                        \
    static void name##_free(void *context, void *object) {                                                   \
        if (UNLIKELY(*filter_slot(object))) forget_if_sampled(object);                                       \
        real[domain].free(context, object);                                                                  \
    }
HOOKS(memory, DOMAIN_MEMORY)
HOOKS(object, DOMAIN_OBJECT)

static void install(int domain, struct python_allocator hooks) {
    python_api.PyMem_GetAllocator(domain, &real[domain]);
    hooks.context = real[domain].context;
    python_api.PyMem_SetAllocator(domain, &hooks);
}

/* Only those hooks have a context. They wrap both the object allocator and the one beneath it. */
size_t objects_debug_header_bytes(void) { return real[DOMAIN_OBJECT].context ? 2 * GRAIN_BYTES : 0; }

void objects_start_sampling(void) {
    if (is_started || text_is_one_of(getenv("PYTHONMALLOC"), "malloc*")) return;
    is_started = true;
    serves_all_sizes = python_uses_mimalloc();
    install(DOMAIN_MEMORY,
            (struct python_allocator){NULL, memory_malloc, memory_calloc, memory_realloc, memory_free});
    install(DOMAIN_OBJECT,
            (struct python_allocator){NULL, object_malloc, object_calloc, object_realloc, object_free});
    /* Debug hooks overwrite dead objects themselves. */
    if (!objects_debug_header_bytes() && !sampling_is_on()) clears_up_to_bytes = PYMALLOC_LARGEST_BYTES;
}
