/* The kinds of resource. Captures store their numbers, so new ones go last. Safe anywhere. */
#pragma once

#include <stdbool.h>

enum kind_traits {
    KIND_HOST_MEMORY = 1,
    KIND_GPU_MEMORY = 2, /* Comes from the driver, though it may lie on the host. */
    KIND_ON_DEVICE = 4,  /* Takes up the card's own memory. */
    KIND_PIECE = 8,      /* Part of a pool whose memory is already counted. */
    KIND_LIBRARY_HANDLE = 16,
    KIND_REQUESTED = 32,   /* Seen as the driver's own request to the kernel. */
    KIND_HOST_HANDLE = 64, /* The system's, and nothing of CUDA's. */
};

/* X(identifier, name in JSON, singular noun, traits) */
#define KIND_TABLE(X)                                                                                        \
    X(HOST, "host", "host memory", KIND_HOST_MEMORY)                                                         \
    X(MMAP, "mmap", "mapped host memory", KIND_HOST_MEMORY)                                                  \
    X(DEVICE, "device", "device memory", KIND_GPU_MEMORY | KIND_ON_DEVICE)                                   \
    X(PINNED, "pinned", "pinned memory", KIND_GPU_MEMORY)                                                    \
    X(REGISTERED, "registered", "registered memory", KIND_GPU_MEMORY)                                        \
    X(MANAGED, "managed", "managed memory", KIND_GPU_MEMORY)                                                 \
    X(ARRAY, "array", "CUDA array memory", KIND_GPU_MEMORY | KIND_ON_DEVICE)                                 \
    X(VMM, "vmm", "VMM memory", KIND_GPU_MEMORY | KIND_ON_DEVICE)                                            \
    X(IPC, "ipc", "imported memory", KIND_GPU_MEMORY)                                                        \
    X(TENSOR, "tensor", "tensor memory", KIND_GPU_MEMORY | KIND_PIECE)                                       \
    X(POOLED, "pooled", "pooled memory", KIND_PIECE)                                                         \
    X(CONTEXT, "context", "context", 0)                                                                      \
    X(STREAM, "stream", "stream", 0)                                                                         \
    X(EVENT, "event", "event", 0)                                                                            \
    X(GRAPH, "graph", "graph", 0)                                                                            \
    X(GRAPH_EXEC, "graph-exec", "executable graph", 0)                                                       \
    X(MODULE, "module", "module", 0)                                                                         \
    X(LIBRARY, "library", "code library handle", 0)                                                          \
    X(LINK, "link", "link state", 0)                                                                         \
    X(TEXTURE, "texture", "texture", 0)                                                                      \
    X(SURFACE, "surface", "surface", 0)                                                                      \
    X(POOL, "pool", "memory pool", 0)                                                                        \
    X(ADDRESS_RANGE, "address-range", "address reservation", 0)                                              \
    X(MAPPING, "mapping", "mapping", 0)                                                                      \
    X(EXPORT, "export", "exported descriptor", 0)                                                            \
    X(EXTERNAL_MEMORY, "external-memory", "external memory object", 0)                                       \
    X(EXTERNAL_SEMAPHORE, "external-semaphore", "external semaphore", 0)                                     \
    X(GRAPHICS, "graphics", "graphics resource", 0)                                                          \
    X(CALLBACK, "callback", "callback registration", 0)                                                      \
    X(USER_OBJECT, "user-object", "user object", 0)                                                          \
    X(CUBLAS, "cublas", "cuBLAS handle", KIND_LIBRARY_HANDLE)                                                \
    X(CUDNN, "cudnn", "cuDNN handle", KIND_LIBRARY_HANDLE)                                                   \
    X(CUFFT, "cufft", "cuFFT plan", KIND_LIBRARY_HANDLE)                                                     \
    X(CURAND, "curand", "cuRAND handle", KIND_LIBRARY_HANDLE)                                                \
    X(CUSOLVER, "cusolver", "cuSOLVER handle", KIND_LIBRARY_HANDLE)                                          \
    X(CUSPARSE, "cusparse", "cuSPARSE handle", KIND_LIBRARY_HANDLE)                                          \
    X(NCCL, "nccl", "NCCL handle", KIND_LIBRARY_HANDLE)                                                      \
    X(NVRTC, "nvrtc", "NVRTC program", KIND_LIBRARY_HANDLE)                                                  \
    X(NVJITLINK, "nvjitlink", "nvJitLink handle", KIND_LIBRARY_HANDLE)                                       \
    X(CUFFTW, "cufftw", "cuFFTW plan", KIND_LIBRARY_HANDLE)                                                  \
    X(NVJPEG, "nvjpeg", "nvJPEG handle", KIND_LIBRARY_HANDLE)                                                \
    X(NVFATBIN, "nvfatbin", "nvFatbin handle", KIND_LIBRARY_HANDLE)                                          \
    X(NVVM, "nvvm", "NVVM program", KIND_LIBRARY_HANDLE)                                                     \
    X(CUTENSOR, "cutensor", "cuTENSOR handle", KIND_LIBRARY_HANDLE)                                          \
    X(CUDSS, "cudss", "cuDSS handle", KIND_LIBRARY_HANDLE)                                                   \
    X(CUFILE, "cufile", "cuFile handle", KIND_LIBRARY_HANDLE)                                                \
    X(DRIVER, "driver", "the driver's GPU memory", KIND_GPU_MEMORY | KIND_ON_DEVICE | KIND_REQUESTED)        \
    X(CODE, "code", "kernels' code and data", KIND_GPU_MEMORY | KIND_ON_DEVICE | KIND_REQUESTED)             \
    X(LOCAL, "local", "local memory", KIND_GPU_MEMORY | KIND_ON_DEVICE | KIND_REQUESTED)                     \
    X(DEVICE_HEAP, "device-heap", "device heap", KIND_GPU_MEMORY | KIND_ON_DEVICE | KIND_REQUESTED)          \
    X(BACKING, "backing", "GPU memory in reserve", KIND_GPU_MEMORY | KIND_ON_DEVICE | KIND_REQUESTED)        \
    X(FILE_VIEW, "file-view", "files mapped for reading", KIND_HOST_MEMORY)                                  \
    X(THREAD, "thread", "thread", KIND_HOST_HANDLE)                                                          \
    X(DESCRIPTOR, "descriptor", "open descriptor", KIND_HOST_HANDLE)                                         \
    X(IDLE_HEAP, "idle-heap", "freed memory that malloc keeps", KIND_HOST_MEMORY)                            \
    X(COPIED, "copied", "copy-on-write pages", KIND_HOST_MEMORY)                                             \
    X(HOST_REST, "host-rest", "unexplained host memory", KIND_HOST_MEMORY)                                   \
    X(GPU_REST, "gpu-rest", "unexplained GPU memory", KIND_GPU_MEMORY | KIND_ON_DEVICE)                      \
    X(OBJECT, "object", "Python objects", KIND_HOST_MEMORY | KIND_PIECE)

enum kind {
#define X(identifier, name, noun, traits) KIND_##identifier,
    KIND_TABLE(X)
#undef X
        KIND_COUNT
};

const char *kind_name(enum kind kind);
const char *kind_noun(enum kind kind);
bool kind_has(enum kind kind, unsigned any_of_traits);
static inline bool kind_is_memory(enum kind kind) {
    return kind_has(kind, KIND_HOST_MEMORY | KIND_GPU_MEMORY | KIND_PIECE);
}
static inline bool kind_is_cudas(enum kind kind) {
    return !kind_has(kind, KIND_HOST_MEMORY | KIND_HOST_HANDLE);
}
