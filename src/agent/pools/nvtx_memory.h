/* The little of NVTX's memory extension that culeak uses. A test holds it against the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NVTX_EXTENSION_MEMORY = 1, NVTX_MEMORY_LAYOUT = 0x0102, NVTX_ADDRESS_RANGE = 1 };

enum nvtx_memory_call {
    NVTX_HEAP_REGISTER,
    NVTX_HEAP_UNREGISTER,
    NVTX_HEAP_RESET,
    NVTX_REGIONS_REGISTER,
    NVTX_REGIONS_RESIZE,
    NVTX_REGIONS_UNREGISTER,
};

struct nvtx_segment {
    size_t id, slot_count;
    void **slots;
};

struct nvtx_extension {
    uint16_t version, size, id, layout;
    size_t segment_count;
    struct nvtx_segment *segments;
};

struct nvtx_range {
    size_t size_bytes;
    uintptr_t address;
};

struct nvtx_new_regions {
    uint16_t layout, size;
    uint32_t type;
    uintptr_t heap;
    size_t count, stride_bytes;
    const char *ranges;
    uintptr_t *handles;
};

/* To resize, the items are ranges. To unregister, each begins with an address or a handle. */
struct nvtx_regions {
    uint16_t layout, size;
    uint32_t type;
    size_t count, stride_bytes;
    const char *items;
};
