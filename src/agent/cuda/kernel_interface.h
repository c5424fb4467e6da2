/* The few requests of NVIDIA's kernel module that take or return video memory. They are declared in nvos.h,
 * nv_escape.h and the class headers of its open sources, and are laid out alike on x86-64 and aarch64.
 * docs/memory.md says which drivers that was checked for. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    KERNEL_TYPE = 'F',
    KERNEL_FREE = 0x29,
    KERNEL_ALLOCATE = 0x2B,
    KERNEL_HEAP = 0x4A, /* The older way to do both. */

    KERNEL_CLASS_VIDEO_MEMORY = 0x40,
    KERNEL_CLASS_DEVICE = 0x80,
    KERNEL_CLASS_SUBDEVICE = 0x2080,
    KERNEL_PARAMETERS_ARE_SERIALISED = 1,

    KERNEL_HEAP_ALLOCATE = 2,
    KERNEL_HEAP_FREE = 3,
    KERNEL_HEAP_ALLOCATE_TILED = 6,
    KERNEL_HEAP_ALLOCATE_IN_RANGE = 14,
    KERNEL_HEAP_ADDRESSES_ONLY = 0x80000,
    KERNEL_HEAP_NOT_ON_CARD = 3 << 25
};

struct kernel_free {
    uint32_t client, parent, handle, status;
};

struct kernel_allocation {
    uint32_t client, parent, handle, class;
    const void *parameters;
    uint32_t parameter_bytes, status;
};

/* The same request, with access rights. Its size tells it apart. */
struct kernel_long_allocation {
    uint32_t client, parent, handle, class;
    const void *parameters, *rights;
    uint32_t parameter_bytes, flags, status;
};

/* How the parameters of memory begin. Those of a device begin with its number. */
struct kernel_memory {
    uint32_t other[16];
    uint64_t size_bytes;
};

struct kernel_heap {
    uint32_t client, parent, function, other[2], status;
    uint64_t totals[2];
    uint32_t owner, handle, type, flags, attributes, unused, tiled_attributes, more[3];
    uint64_t ranged_size_bytes, size_bytes, rest[11];
};

_Static_assert(sizeof(struct kernel_allocation) == 32 && sizeof(struct kernel_long_allocation) == 48 &&
                   sizeof(struct kernel_heap) == 184 && offsetof(struct kernel_heap, size_bytes) == 88,
               "the module knows a request by its size");
