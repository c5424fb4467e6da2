/* Holds the agent's own declarations against NVIDIA's headers. It has only to compile. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include "../../../src/agent/growth/nvtx.h"
#include "../../../src/agent/handles/driver.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, field, theirs, their_field)                                                              \
    SAME(offsetof(struct ours, field), offsetof(theirs, their_field))

SAME(DRIVER_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
SAME(DRIVER_LIMIT_STACK, CU_LIMIT_STACK_SIZE);
SAME(DRIVER_LIMIT_HEAP, CU_LIMIT_MALLOC_HEAP_SIZE);
SAME(DRIVER_MULTIPROCESSORS, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(DRIVER_THREADS_PER_MULTIPROCESSOR, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
SAME(DRIVER_NOT_READY, CUDA_ERROR_NOT_READY);
SAME(DRIVER_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
SAME(DRIVER_POINTER_CONTEXT, CU_POINTER_ATTRIBUTE_CONTEXT);
SAME(DRIVER_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME(DRIVER_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
SAME(DRIVER_DEINITIALIZED, CUDA_ERROR_DEINITIALIZED);
SAME(DRIVER_NOT_PERMITTED, CUDA_ERROR_NOT_PERMITTED);
SAME(DRIVER_LOOKUP_PER_THREAD, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
SAME(DRIVER_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME(DRIVER_HANDLE_POSIX_FD, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
SAME(DRIVER_POOL_RESERVED_NOW, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME(DRIVER_POOL_USED_NOW, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
SAME(DRIVER_ARRAY_LAYERED, CUDA_ARRAY3D_LAYERED);
SAME(DRIVER_ARRAY_CUBEMAP, CUDA_ARRAY3D_CUBEMAP);
SAME(DRIVER_ARRAY_SPARSE, CUDA_ARRAY3D_SPARSE);
SAME(DRIVER_ARRAY_DEFERRED, CUDA_ARRAY3D_DEFERRED_MAPPING);
SAME(DRIVER_ARRAY_MAP, CU_MEM_OPERATION_TYPE_MAP);
SAME(DRIVER_NODE_GRAPH, CU_GRAPH_NODE_TYPE_GRAPH);
SAME(DRIVER_NODE_ALLOC, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
SAME(DRIVER_NODE_FREE, CU_GRAPH_NODE_TYPE_MEM_FREE);
SAME(DRIVER_USER_OBJECT_MOVED, CU_GRAPH_USER_OBJECT_MOVE);
#if CUDA_VERSION >= 13000
SAME(DRIVER_ALLOCATION_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
SAME(DRIVER_CHILD_MOVED, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE);
FIELD(driver_node, alloc, CUgraphNodeParams, alloc);
FIELD(driver_node, child.ownership, CUgraphNodeParams, graph.ownership);
#endif
#if CUDA_VERSION >= 13040
SAME(DRIVER_LOCATION_DOMAIN, CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
FIELD(driver_placement, domains_device, CUmemPoolProps, location.localized.deviceId);
SAME(sizeof((struct driver_placement){0}.domains_device), sizeof((CUmemLocation){0}.localized.deviceId));
#endif

FIELD(driver_placement, location_id, CUmemPoolProps, location.id);
FIELD(driver_placement, location_id, CUmemAllocationProp, location.id);
FIELD(driver_array, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
FIELD(driver_array_3d, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
FIELD(driver_external_buffer, size, CUDA_EXTERNAL_MEMORY_BUFFER_DESC, size);
FIELD(driver_array_mapping, subresource, CUarrayMapInfo, subresource);
FIELD(driver_array_mapping, operation, CUarrayMapInfo, memOperationType);
FIELD(driver_array_mapping, handle, CUarrayMapInfo, memHandle);
SAME(sizeof(struct driver_array_mapping), sizeof(CUarrayMapInfo));
FIELD(driver_alloc_node, size, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
FIELD(driver_alloc_node, address, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
SAME(sizeof(struct driver_alloc_node), sizeof(CUDA_MEM_ALLOC_NODE_PARAMS));

SAME(NVTX_TABLE_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(NVTX_MODULE_CORE, NVTX_CB_MODULE_CORE);
SAME(NVTX_MODULE_DOMAINS, NVTX_CB_MODULE_CORE2);
SAME(NVTX_TEXT_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
SAME(NVTX_POP, NVTX_CBID_CORE_RangePop);
SAME(NVTX_DOMAIN_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME(NVTX_DOMAIN_REGISTER_W, NVTX_CBID_CORE2_DomainRegisterStringW);
FIELD(nvtx_attributes, message, nvtxEventAttributes_t, message);
FIELD(nvtx_callbacks, get_function_table, NvtxExportTableCallbacks, GetModuleFunctionTable);
