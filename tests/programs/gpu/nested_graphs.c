/* An allocation in a graph that lies as deep as the agent looks, and without `clean` one level deeper. */
#include "gpu.h"

static CUgraph wrap(CUgraph child) {
    CUgraph parent;
    CUgraphNode node;
    CUgraphNodeParams adoption = {.type = CU_GRAPH_NODE_TYPE_GRAPH};
    adoption.graph.graph = child;
    adoption.graph.ownership = CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE;
    CHECK(cuGraphCreate(&parent, 0));
    CHECK(cuGraphAddNode_v2(&node, parent, NULL, NULL, 0, &adoption));
    return parent;
}

CASE(nested) {
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.poolProps = pool_on(0), .bytesize = 1024};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &allocation));
    for (int i = 0; i < 16 + !clean; i++) graph = wrap(graph);
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(cuGraphExecDestroy(exec));
    CHECK(cuGraphDestroy(graph));
}
