/* The driver API's types, as far as the tests use them. abi/layout.c holds them against the toolkit's. */
#ifndef CUDA_TYPES_H
#define CUDA_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t cuuint64_t;
typedef int CUdevice;
typedef unsigned CUdeviceptr_v1;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle, CUtexObject, CUsurfObject;

/* Enumerations in the toolkit. */
typedef unsigned CUresult, CUarray_format, CUdevice_attribute, CUpointer_attribute, CUdevResourceType,
    CUdriverProcAddressQueryResult, CUgraphNodeType, CUjit_option, CUlibraryOption, CUlimit,
    CUmemAllocationGranularity_flags, CUmemAllocationHandleType, CUmemPool_attribute, CUstreamCaptureMode,
    CUstreamCaptureStatus;

typedef struct opaque *CUarray, *CUasyncCallbackHandle, *CUcontext, *CUdevResourceDesc, *CUevent,
    *CUexternalMemory, *CUexternalSemaphore, *CUfunction, *CUgraph, *CUgraphExec, *CUgraphicsResource,
    *CUgraphNode, *CUgreenCtx, *CUlibrary, *CUlinkState, *CUlogsCallbackHandle, *CUmemoryPool,
    *CUmipmappedArray, *CUmodule, *CUstream, *CUtexref, *CUuserObject;

/* Never looked into. */
typedef struct opaque CUuuid, CUctxCreateParams, CUexecAffinityParam, CUgraphEdgeData,
    CUDA_RESOURCE_VIEW_DESC;

typedef void (*CUhostFn)(void *data);
typedef void (*CUstreamCallback)(CUstream stream, CUresult status, void *data);
typedef void (*CUasyncCallback)(void *notification, void *data, CUasyncCallbackHandle handle);
typedef void (*CUlogsCallback)(void *data, unsigned level, char *message, size_t length);

enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_UNSUPPORTED_LIMIT = 215,
    CUDA_ERROR_FILE_NOT_FOUND = 301,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_ILLEGAL_STATE = 401,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED = 712,
    CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED = 713,
    CUDA_ERROR_NOT_PERMITTED = 800,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
};

enum {
    CU_AD_FORMAT_UNSIGNED_INT8 = 1,
    CU_AD_FORMAT_FLOAT = 0x20,
    CU_DEV_RESOURCE_TYPE_SM = 1,
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_EVENT_INTERPROCESS = 4,
    CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD = 1,
    CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD = 1,
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2,
    CU_GET_PROC_ADDRESS_SUCCESS = 0,
    CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND = 1,
    CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT = 2,
    CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE = 1,
    CU_GRAPH_NODE_TYPE_KERNEL = 0,
    CU_GRAPH_NODE_TYPE_GRAPH = 4,
    CU_GRAPH_NODE_TYPE_MEM_ALLOC = 10,
    CU_GRAPH_NODE_TYPE_MEM_FREE = 11,
    CU_GRAPH_USER_OBJECT_MOVE = 1,
    CU_GREEN_CTX_DEFAULT_STREAM = 1,
    CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
    CU_LIMIT_STACK_SIZE = 0,
    CU_LIMIT_MALLOC_HEAP_SIZE = 2,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1,
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1,
    CU_MEM_LOCATION_TYPE_DEVICE = 1,
    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
    CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
    CU_RESOURCE_TYPE_ARRAY = 0,
    CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    CU_STREAM_CAPTURE_STATUS_NONE = 0,
    CU_STREAM_CAPTURE_STATUS_ACTIVE = 1,
    CU_STREAM_CAPTURE_STATUS_INVALIDATED = 2,
    CU_STREAM_NON_BLOCKING = 1,
    CU_USER_OBJECT_NO_DESTRUCTOR_SYNC = 1,
    CUDA_ARRAY3D_SURFACE_LDST = 2,
    CUDA_ARRAY3D_SPARSE = 0x40,
    CUDA_ARRAY3D_DEFERRED_MAPPING = 0x80,
    CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH = 1,
};

typedef struct {
    char reserved[64];
} CUipcMemHandle, CUipcEventHandle, CUmemPoolPtrExportData;

typedef struct {
    unsigned type;
    int id;
} CUmemLocation;

typedef struct {
    unsigned numDevices;
    size_t size;
    unsigned long long handleTypes, flags;
} CUmulticastObjectProp;

/* Later than CUDA 13.0. In a locality domain's location, the id has the device in its lowest byte. */
#define CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN 6
typedef uint32_t CUlogicalEndpointId;
typedef struct opaque CUlogicalEndpointProp, *CUcoredumpCallbackHandle;
typedef void (*CUcoredumpStatusCallback)(void), (*CUgraphRecaptureCallback)(void);

typedef struct {
    CUmemLocation location;
    unsigned flags;
} CUmemAccessDesc;

typedef struct {
    unsigned type, requestedHandleTypes;
    CUmemLocation location;
    void *unused[2];
} CUmemAllocationProp;

typedef struct {
    unsigned allocType, handleTypes;
    CUmemLocation location;
    void *unused[9];
} CUmemPoolProps;

typedef struct {
    size_t Width, Height;
    CUarray_format Format;
    unsigned NumChannels;
} CUDA_ARRAY_DESCRIPTOR;

typedef struct {
    size_t Width, Height, Depth;
    CUarray_format Format;
    unsigned NumChannels, Flags;
} CUDA_ARRAY3D_DESCRIPTOR;

typedef struct {
    unsigned resType;
    union {
        struct {
            CUarray hArray;
        } array;
        int unused[32];
    } res;
    unsigned flags;
} CUDA_RESOURCE_DESC;

typedef struct {
    unsigned unused[26];
} CUDA_TEXTURE_DESC;

typedef struct {
    CUmemPoolProps poolProps;
    const CUmemAccessDesc *accessDescs;
    size_t accessDescCount, bytesize;
    CUdeviceptr dptr;
} CUDA_MEM_ALLOC_NODE_PARAMS;

typedef struct {
    CUgraphNodeType type;
    int unused[3];
    union {
        long long padding[30];
        struct {
            CUgraph graph;
            unsigned ownership;
        } graph;
        CUDA_MEM_ALLOC_NODE_PARAMS alloc;
        struct {
            CUdeviceptr dptr;
        } free;
    };
} CUgraphNodeParams;

typedef struct {
    cuuint64_t flags;
    CUstream hUploadStream;
    CUgraphNode hErrNode_out;
    unsigned result_out;
} CUDA_GRAPH_INSTANTIATE_PARAMS;

typedef struct {
    CUdevResourceType type;
    unsigned unused[35];
} CUdevResource;

typedef struct {
    unsigned type;
    union {
        int fd;
        void *unused[2];
    } handle;
    unsigned long long size;
    unsigned flags, unused[16];
} CUDA_EXTERNAL_MEMORY_HANDLE_DESC;

typedef struct {
    unsigned long long offset, size;
    unsigned flags, unused[16];
} CUDA_EXTERNAL_MEMORY_BUFFER_DESC;

typedef struct {
    unsigned type;
    union {
        int fd;
        void *unused[2];
    } handle;
    unsigned flags, unused[16];
} CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC;

#endif
