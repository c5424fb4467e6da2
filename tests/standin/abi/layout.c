/* Prints sizes, offsets and CONSTANTS. The output must be the same with the toolkit's header and with ours.
 */
#ifdef REAL_HEADER
#include <cuda.h>
#else
#include "cuda_types.h"
#endif
#include <stddef.h>
#include <stdio.h>

#define VALUE(expression) printf("%s = %zu\n", #expression, (size_t)(expression))
#define TYPE(type) printf("%s: %zu bytes, aligned to %zu\n", #type, sizeof(type), _Alignof(type))
#define FIELD(type, field) (TYPE(type), printf("  %s at %zu\n", #field, offsetof(type, field)))

/* The test gives the list on the command line. */
#ifndef CONSTANTS
#define CONSTANTS
#endif

int main(void) {
    TYPE(CUipcMemHandle);
    TYPE(CUipcEventHandle);
    TYPE(CUmemPoolPtrExportData);
    TYPE(CUDA_TEXTURE_DESC);
    FIELD(CUdevResource, type);
    FIELD(CUmemAccessDesc, flags);
    FIELD(CUmemAllocationProp, requestedHandleTypes);
    FIELD(CUmemAllocationProp, location.id);
    FIELD(CUmemPoolProps, handleTypes);
    FIELD(CUmemPoolProps, location.id);
    FIELD(CUDA_ARRAY_DESCRIPTOR, Format);
    FIELD(CUDA_ARRAY_DESCRIPTOR, NumChannels);
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, Depth);
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, Format);
    FIELD(CUDA_ARRAY3D_DESCRIPTOR, Flags);
    FIELD(CUDA_RESOURCE_DESC, res.array.hArray);
    FIELD(CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
    FIELD(CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
    FIELD(CUgraphNodeParams, alloc.dptr);
    FIELD(CUgraphNodeParams, free.dptr);
    FIELD(CUgraphNodeParams, graph.ownership);
    FIELD(CUDA_GRAPH_INSTANTIATE_PARAMS, result_out);
    FIELD(CUDA_EXTERNAL_MEMORY_HANDLE_DESC, handle.fd);
    FIELD(CUDA_EXTERNAL_MEMORY_HANDLE_DESC, size);
    FIELD(CUDA_EXTERNAL_MEMORY_BUFFER_DESC, size);
    FIELD(CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, handle.fd);
    CONSTANTS;
    return 0;
}
