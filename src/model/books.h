/* Where a process's memory is. The parts add up to nvidia-smi's figure, or to the resident size. */
#pragma once

#include "model/stacks.h"

enum gpu_part {
    GPU_TENSORS,
    GPU_CACHE, /* Idle in a framework's pool. */
    GPU_ALLOCATIONS,
    GPU_CONTEXTS,
    GPU_HANDLES,
    GPU_CODE,
    GPU_LOCAL,
    GPU_DEVICE_HEAP,
    GPU_SPARE, /* Rounding, and what the driver keeps after a release. */
    GPU_OTHER, /* Taken outside the calls that culeak knows, as by NVENC, OpenGL or Vulkan. */
    GPU_UNEXPLAINED,
    GPU_PART_COUNT
};

/* With any but the first, only what the program's calls asked for is known. */
enum gpu_source { GPU_FROM_REQUESTS, GPU_NO_REQUESTS, GPU_UNKNOWN_LAYOUT, GPU_NVML_DIFFERS };

extern const char *const gpu_part_names[], *const host_part_names[], *const gpu_source_names[];

struct gpu_line {
    int64_t bytes;
    /* Of its largest site, unless the part is what is left of something. */
    const char *call;
    struct stack stack;
    int64_t largest_bytes;
};

struct gpu_book {
    int device; /* -1 for what can't be put on one GPU. */
    struct gpu_line lines[GPU_PART_COUNT];
};

enum book_moment { MOMENT_NONE, MOMENT_END, MOMENT_PEAK };

struct books {
    enum gpu_source gpu_source;
    enum book_moment gpu_moment, host_moment;
    double gpu_seconds, host_seconds; /* Since the process began. */
    ARRAY(struct gpu_book) gpus;
    int64_t host_bytes[HOST_PART_COUNT];
    int64_t copied_bytes; /* Of all that, by a forked process from its parent. */
    int64_t descriptors;  /* -1 if unknown. */
};

static inline int64_t gpu_book_bytes(const struct gpu_book *book) {
    int64_t bytes = 0;
    for (int part = 0; part < GPU_PART_COUNT; part++) bytes += book->lines[part].bytes;
    return bytes;
}

static inline int64_t books_resident_bytes(const struct books *books) {
    int64_t bytes = 0;
    for (int part = 0; part < HOST_PART_COUNT; part++) bytes += books->host_bytes[part];
    return bytes;
}
