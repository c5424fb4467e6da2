/* Allocations inside graphs: they happen at launch, and outlive the graph. */
#include "gpu.h"

static CUgraph create_graph(void) {
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUdeviceptr add_allocation(CUgraph graph, CUgraphNode *node) {
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.poolProps = pool_on(0), .bytesize = 1024};
    CHECK(cuGraphAddMemAllocNode(node, graph, NULL, 0, &allocation));
    return allocation.dptr;
}

/* A finding names where the node was made, so no stack in a report should hold this function. */
NOINLINE static void run_and_destroy(CUgraph graph, int launches, unsigned flags) {
    CUgraphExec exec;
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, flags));
    for (int i = 0; i < launches; i++) CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}

CASE(no_free_node) {
    CUgraph graph = create_graph();
    CUgraphNode allocation, release;
    CUdeviceptr memory = add_allocation(graph, &allocation);
    if (clean) CHECK(cuGraphAddMemFreeNode(&release, graph, &allocation, 1, memory));
    run_and_destroy(graph, clean ? 3 : 1, 0);
}

CASE(launched_or_not) {
    CUgraph graph = create_graph();
    CUgraphNode node;
    add_allocation(graph, &node);
    run_and_destroy(graph, clean ? 0 : 1, 0);
}

CASE(freed_by_another_graph) {
    CUgraph first = create_graph(), second = create_graph();
    CUgraphNode node;
    CUdeviceptr memory = add_allocation(first, &node);
    CHECK(cuGraphAddMemFreeNode(&node, second, NULL, 0, memory));
    run_and_destroy(first, 1, 0);
    run_and_destroy(second, clean ? 1 : 0, 0);
}

/* Each launch frees the allocation of the one before, so the last is left. */
CASE(freed_on_next_launch) {
    CUgraph graph = create_graph();
    CUgraphNode node;
    CUdeviceptr memory = add_allocation(graph, &node);
    run_and_destroy(graph, 3, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    if (clean) CHECK(cuMemFree_v2(memory));
}

CASE(generic_nodes) {
    CUgraph graph = create_graph();
    CUgraphNode allocation, release;
    CUgraphNodeParams first = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC},
                      second = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    first.alloc.poolProps = pool_on(0);
    first.alloc.bytesize = 1024;
    CHECK(cuGraphAddNode_v2(&allocation, graph, NULL, NULL, 0, &first));
    second.free.dptr = first.alloc.dptr;
    if (clean) CHECK(cuGraphAddNode(&release, graph, &allocation, 1, &second));
    run_and_destroy(graph, 1, 0);
}

/* The child passes to its parent, and is not the program's to destroy. */
CASE(inside_moved_child) {
    CUgraph parent = create_graph(), child = create_graph();
    CUgraphNode node;
    CUdeviceptr memory = add_allocation(child, &node);
    CUgraphNodeParams adoption = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    adoption.graph.graph = child;
    adoption.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    CHECK(cuGraphAddNode_v2(&node, parent, NULL, NULL, 0, &adoption));
    run_and_destroy(parent, 1, 0);
    if (clean) CHECK(cuMemFreeAsync(memory, NULL));
}

static CUstream create_stream(void) {
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CASE(captured) {
    CUstream stream = create_stream();
    CUdeviceptr memory;
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&memory, 1024, stream));
    if (clean) CHECK(cuMemFreeAsync(memory, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    run_and_destroy(graph, clean ? 3 : 1, 0);
    CHECK(cuStreamDestroy_v2(stream));
}

CASE(captured_and_launched_or_not) {
    CUstream stream = create_stream();
    CUdeviceptr memory;
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2_ptsz(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync_ptsz(&memory, 1024, stream));
    CHECK(cuStreamEndCapture_ptsz(stream, &graph));
    run_and_destroy(graph, clean ? 0 : 1, 0);
    CHECK(cuStreamDestroy_v2(stream));
}

/* The capture's end returns the existing graph, which must not be counted again. */
CASE(captured_into_graph) {
    CUstream stream = create_stream();
    CUgraph graph = create_graph(), same;
    CHECK(cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuStreamEndCapture(stream, &same));
    if (clean) CHECK(cuGraphDestroy(same));
    CHECK(cuStreamDestroy_v2(stream));
}

CASE(capture_invalidated) {
    CUstream stream = create_stream();
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cuStreamSynchronize(stream));
    EXPECT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
    CHECK(cuStreamDestroy_v2(stream));
}
