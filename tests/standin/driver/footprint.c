/* What each thing asks of the kernel module, after measurements on an H200. These requests never fail:
 * whether an allocation fits is up to the budget in device.c. */
#include "driver.h"

#define MAX_CONTEXTS (DEVICE_COUNT * DEVICE_BYTES / CONTEXT_BYTES)
#define CONTEXT_SYSTEM_BYTES (70 * MIB)
#define LARGEST_SHARED_BYTES MIB
#define SHARED_STEP_BYTES 512
#define PAGE_BYTES 4096
#define STREAM_BYTES (GRANULE_BYTES / 4)
#define NODE_BYTES 4096
#define DEFAULT_STACK_BYTES 1024
#define DEEP_STACK_BYTES 10000
#define MAX_STACK_BYTES ((size_t)512 << 10)
#define DEFAULT_HEAP_BYTES (8 * MIB)

/* Granules that several things share, and that are kept until the context ends. */
struct reserve {
    size_t used_bytes, size_bytes;
};

/* One run of a context. Streams and graphs can outlive it, so they name it by a serial that is never reused.
 */
static struct footprint {
    uint32_t serial;    /* 0 if the slot is free */
    uint32_t subdevice; /* the parent of all its memory */
    uint32_t local_memory;
    struct reserve small, streams, graphs;
    size_t stack_bytes, heap_bytes;
    bool heap_in_use;
    bool launched[MAX_KERNELS];
} footprints[MAX_CONTEXTS];

static struct footprint *find(uint32_t serial) {
    for (size_t i = 0; i < MAX_CONTEXTS; i++)
        if (footprints[i].serial == serial) return &footprints[i];
    return NULL;
}

static void take(struct footprint *footprint, struct reserve *reserve, size_t size_bytes) {
    reserve->used_bytes += size_bytes;
    for (; reserve->size_bytes < reserve->used_bytes; reserve->size_bytes += GRANULE_BYTES)
        request_memory(NULL, footprint->subdevice, IN_VIDEO_MEMORY, GRANULE_BYTES);
}

void footprint_start(struct object *context) {
    static uint32_t last_serial;
    struct footprint *footprint = find(0);
    *footprint = (struct footprint){.serial = ++last_serial,
                                    .subdevice = request_subdevice(context->device),
                                    .stack_bytes = DEFAULT_STACK_BYTES,
                                    .heap_bytes = DEFAULT_HEAP_BYTES};
    context->footprint = footprint->serial;
    request_memory(&footprint->local_memory, footprint->subdevice, IN_VIDEO_MEMORY, 384 * MIB);
    request_memory(&context->requests, footprint->subdevice, IN_VIDEO_MEMORY, 128 * MIB);
    request_memory(NULL, footprint->subdevice, IN_VIDEO_MEMORY, 6 * MIB);
    request_memory(NULL, footprint->subdevice, IN_SYSTEM_MEMORY, CONTEXT_SYSTEM_BYTES);
}

/* One request is freed by name, and the rest go with their parent. */
void footprint_end(struct object *context) {
    if (!context->footprint) return;
    struct footprint *footprint = find(context->footprint);
    request_free(&context->requests);
    request_free(&footprint->subdevice);
    footprint->serial = context->footprint = 0;
}

void footprint_add(struct object *object, const struct object *context) {
    struct footprint *footprint = context ? find(context->footprint) : NULL;
    uint32_t parent = footprint ? footprint->subdevice : request_device(object->device);
    size_t size_bytes = object->size_bytes;
    switch (object->type) {
    case STREAM:
        if (!footprint) break;
        object->footprint = footprint->serial;
        take(footprint, &footprint->streams, STREAM_BYTES);
        break;
    case MODULE:
    case LIBRARY: request_memory(&object->requests, parent, IN_VIDEO_MEMORY, GRANULE_BYTES); break;
    case PINNED_MEMORY:
        request_memory(&object->requests, parent, IN_SYSTEM_MEMORY, round_up(size_bytes, PAGE_BYTES));
        break;
    case DEVICE_MEMORY:
    case GRAPH_MEMORY:
    case PHYSICAL_MEMORY:
    case ARRAY:
    case MIPMAPPED_ARRAY:
        if (footprint && size_bytes <= LARGEST_SHARED_BYTES) {
            object->footprint = footprint->serial;
            take(footprint, &footprint->small, round_up(size_bytes, SHARED_STEP_BYTES));
        } else if (size_bytes) {
            request_memory(&object->requests, parent, IN_VIDEO_MEMORY, round_up(size_bytes, GRANULE_BYTES));
        }
        break;
    default: break;
    }
}

void footprint_remove(struct object *object) {
    while (object->requests) request_free(&object->requests);
    struct footprint *footprint = object->footprint ? find(object->footprint) : NULL;
    if (!footprint) return;
    if (object->type == STREAM)
        footprint->streams.used_bytes -= STREAM_BYTES;
    else
        footprint->small.used_bytes -= round_up(object->size_bytes, SHARED_STEP_BYTES);
}

uint32_t footprint_add_nodes(const struct object *context, size_t count) {
    struct footprint *footprint = find(context->footprint);
    take(footprint, &footprint->graphs, count * NODE_BYTES);
    return footprint->serial;
}

void footprint_remove_nodes(uint32_t serial, size_t count) {
    struct footprint *footprint = find(serial);
    if (footprint) footprint->graphs.used_bytes -= count * NODE_BYTES;
}

/* Every thread that the GPU can run at once gets a stack. The context begins with the default's.
 */
static void resize_stacks(struct footprint *footprint, size_t stack_bytes) {
    if (stack_bytes <= footprint->stack_bytes) return;
    footprint->stack_bytes = stack_bytes;
    request_free(&footprint->local_memory);
    request_memory(&footprint->local_memory, footprint->subdevice, IN_VIDEO_MEMORY,
                   stack_bytes * MULTIPROCESSOR_COUNT * THREADS_PER_MULTIPROCESSOR);
}

void footprint_launch(const struct object *context, int kernel) {
    struct footprint *footprint = find(context->footprint);
    const char *name = kernel_name(kernel);
    if (!footprint->launched[kernel]) {
        footprint->launched[kernel] = true;
        request_memory(NULL, footprint->subdevice, IN_VIDEO_MEMORY, GRANULE_BYTES);
    }
    if (footprint->stack_bytes < DEEP_STACK_BYTES && strstr(name, "deep"))
        resize_stacks(footprint, DEEP_STACK_BYTES);
    if (!footprint->heap_in_use && strstr(name, "malloc")) {
        footprint->heap_in_use = true;
        request_memory(NULL, footprint->subdevice, IN_VIDEO_MEMORY, footprint->heap_bytes + GRANULE_BYTES);
    }
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    ENTER_CONTEXT();
    const struct footprint *footprint = find(context->footprint);
    switch (limit) {
    case CU_LIMIT_STACK_SIZE: *value = footprint->stack_bytes; break;
    case CU_LIMIT_MALLOC_HEAP_SIZE: *value = footprint->heap_bytes; break;
    default: return CUDA_ERROR_UNSUPPORTED_LIMIT;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    ENTER_CONTEXT();
    struct footprint *footprint = find(context->footprint);
    switch (limit) {
    case CU_LIMIT_STACK_SIZE:
        REQUIRE(value <= MAX_STACK_BYTES, INVALID_VALUE);
        resize_stacks(footprint, value);
        break;
    case CU_LIMIT_MALLOC_HEAP_SIZE:
        REQUIRE(!footprint->heap_in_use, INVALID_VALUE);
        footprint->heap_bytes = value;
        break;
    default: return CUDA_ERROR_UNSUPPORTED_LIMIT;
    }
    return CUDA_SUCCESS;
}
