/* The few declarations of the CUDA driver that culeak needs. A test holds them against the real headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    DRIVER_INVALID_VALUE = 1,
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_NOT_INITIALIZED = 3,
    DRIVER_DEINITIALIZED = 4,
    DRIVER_NOT_READY = 600,
    DRIVER_NOT_PERMITTED = 800,
    DRIVER_NCCL_IN_PROGRESS = 7,
    DRIVER_NCCL_NO_COLOR = -1,

    DRIVER_LOOKUP_PER_THREAD = 2,
    DRIVER_LOCATION_DEVICE = 1,
    DRIVER_LOCATION_DOMAIN = 6,
    DRIVER_ALLOCATION_MANAGED = 2,
    DRIVER_HANDLE_POSIX_FD = 1,
    DRIVER_POOL_RESERVED_NOW = 5,
    DRIVER_POOL_USED_NOW = 7,
    DRIVER_ARRAY_LAYERED = 0x01,
    DRIVER_ARRAY_CUBEMAP = 0x04,
    DRIVER_ARRAY_SPARSE = 0x40,
    DRIVER_ARRAY_DEFERRED = 0x80,
    DRIVER_ARRAY_MAP = 1,
    DRIVER_NODE_GRAPH = 4,
    DRIVER_NODE_ALLOC = 10,
    DRIVER_NODE_FREE = 11,
    DRIVER_CHILD_MOVED = 1,
    DRIVER_USER_OBJECT_MOVED = 1,
    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_POINTER_CONTEXT = 1,
    DRIVER_LIMIT_STACK = 0,
    DRIVER_LIMIT_HEAP = 2,
    DRIVER_MULTIPROCESSORS = 16,
    DRIVER_THREADS_PER_MULTIPROCESSOR = 39,
};

/* How CUmemPoolProps and CUmemAllocationProp begin. */
struct driver_placement {
    int type, handle_types, location_type;
    union {
        int location_id;
        unsigned char domains_device; /* A locality domain is a part of one GPU's memory. */
    };
};

/* -1 for a place that is not on a GPU. */
static inline int driver_device_of(const struct driver_placement *place) {
    if (place->location_type == DRIVER_LOCATION_DOMAIN) return place->domains_device;
    return place->location_type == DRIVER_LOCATION_DEVICE ? place->location_id : -1;
}

struct driver_array {
    size_t width, height;
    unsigned format, channels;
};

struct driver_array_3d {
    size_t width, height, depth;
    unsigned format, channels, flags;
};

struct driver_external_buffer {
    uint64_t offset, size;
};

struct driver_array_mapping {
    int resource_type;
    uintptr_t array;
    int subresource_type;
    uint64_t subresource[4];
    int operation, handle_type;
    uint64_t handle, offset;
    unsigned device_mask, flags, reserved[2];
};

struct driver_alloc_node {
    struct driver_placement placement;
    char other_properties[72];
    const void *access;
    size_t access_count, size;
    uintptr_t address;
};

struct driver_node {
    int type, reserved[3];
    union {
        struct driver_alloc_node alloc;
        struct {
            uintptr_t graph;
            int ownership;
        } child;
    };
};
