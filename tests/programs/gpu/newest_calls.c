/* What CUDA has added since 13.0. These need the stand-in. */
#include "gpu.h"

static const CUmemLocation second_domain_of_gpu_1 = {CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, 1 | 1 << 8};

static CUgraph capture_nothing(CUstream stream) {
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

CASE(recapture) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUgraph graph = capture_nothing(stream), same;
    for (volatile int i = 0; i < 5; i++) {
        CHECK((i % 2 ? cuStreamBeginRecaptureToGraph : cuStreamBeginRecaptureToGraph_ptsz)(
            stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
        CHECK(cuStreamEndCapture(stream, &same));
    }
    if (clean) CHECK(cuGraphDestroy(graph));

    /* The graph is never launched, so this allocates nothing. */
    CUdeviceptr address;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&address, MIB, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphDestroy(graph));
    CHECK(cuStreamDestroy_v2(stream));
}

CASE(graph_after_failed_recapture) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUgraph graph = capture_nothing(stream), none;
    CHECK(cuStreamBeginRecaptureToGraph(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &none));
    CHECK(cuGraphDestroy(graph));
    CUgraph next = capture_nothing(stream);
    CHECK(next != graph); /* The case is about an address that comes again. */
    if (clean) CHECK(cuGraphDestroy(next));
    CHECK(cuStreamDestroy_v2(stream));
}

static void launch_allocation(CUmemLocation location) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                                    .alloc = {pool_on(0), .bytesize = MIB}};
    parameters.alloc.poolProps.location = location;
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddNode_v3(&node, graph, NULL, NULL, 0, &parameters));
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
    if (clean) CHECK(cuMemFree_v2(parameters.alloc.dptr));
}

CASE(node) { launch_allocation(pool_on(0).location); }

CASE(node_in_domain) { launch_allocation(second_domain_of_gpu_1); }

CASE(pool_in_domain) {
    CUmemoryPool pool;
    CUdeviceptr address;
    CUmemPoolProps properties = pool_on(0);
    properties.location = second_domain_of_gpu_1;
    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuMemAllocFromPoolAsync(&address, MIB, pool, NULL));
    if (clean) CHECK(cuMemFreeAsync(address, NULL));
    CHECK(cuMemPoolDestroy(pool));
}

CASE(physical_in_domain) {
    CUmemGenericAllocationHandle memory;
    CUmemAllocationProp properties = physical_on(0);
    properties.location = second_domain_of_gpu_1;
    CHECK(cuMemCreate(&memory, 2 * MIB, &properties, 0));
    if (clean) CHECK(cuMemRelease(memory));
}

CASE(coredump_start) {
    CUcoredumpCallbackHandle callback;
    CHECK(cuCoredumpRegisterStartCallback(NULL, NULL, &callback));
    if (clean) CHECK(cuCoredumpDeregisterStartCallback(callback));
}

CASE(coredump_end) {
    CUcoredumpCallbackHandle callback;
    CHECK(cuCoredumpRegisterCompleteCallback(NULL, NULL, &callback));
    if (clean) CHECK(cuCoredumpDeregisterCompleteCallback(callback));
}
