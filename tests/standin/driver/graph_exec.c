/* Instantiating and launching graphs. An allocation node takes its memory at launch. */
#include "graph.h"

static CUresult allocate(struct object *memory, bool frees_on_launch) {
    if (memory->active) return frees_on_launch ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    TRY(device_charge(memory->device, memory->size_bytes));
    memory->charged_bytes = memory->size_bytes;
    memory->active = true;
    footprint_add(memory, NULL);
    return CUDA_SUCCESS;
}

static CUresult run(const struct graph *graph, bool frees_on_launch) {
    for (const struct node *node = graph->nodes; node; node = node->next) {
        const CUgraphNodeParams *step = &node->parameters;
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            TRY(allocate(object_find(GRAPH_MEMORY, step->alloc.dptr), frees_on_launch));
        if (step->type == CU_GRAPH_NODE_TYPE_MEM_FREE) TRY(memory_free(step->free.dptr));
        if (step->type == CU_GRAPH_NODE_TYPE_GRAPH) TRY(run(graph_of(step->graph.graph), frees_on_launch));
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph, unsigned long long flags) {
    ENTER_CONTEXT();
    REQUIRE(graph, INVALID_VALUE);
    struct graph *exec = graph_copy(graph_of(graph));
    exec->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    *handle = (CUgraphExec)exec;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    parameters->result_out = 0;
    return cuGraphInstantiateWithFlags(exec, graph, parameters->flags);
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    REQUIRE(exec, INVALID_VALUE);
    struct graph *graph = graph_of(exec);
    if (!graph->footprint) graph->footprint = footprint_add_nodes(context, graph_node_count(graph));
    return run(graph, graph->frees_on_launch);
}

CUresult cuGraphExecDestroy(CUgraphExec exec) { return cuGraphDestroy(exec); }
