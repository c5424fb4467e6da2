/* Building and inspecting graphs. */
#include "graph.h"

/* The next graph has the address of the last, whatever malloc would do. */
static struct graph *last_destroyed;

struct graph *graph_create(void) {
    struct graph *graph = last_destroyed ? last_destroyed : calloc(1, sizeof *graph);
    last_destroyed = NULL;
    return graph;
}

static struct node *append(struct graph *graph, const CUgraphNodeParams *parameters) {
    struct node **link = &graph->nodes;
    while (*link) link = &(*link)->next;
    *link = calloc(1, sizeof **link);
    (*link)->parameters = *parameters;
    return *link;
}

/* An address stays reserved while a node names it or it is allocated. */
static struct object *memory_of(const CUgraphNodeParams *node) {
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) return object_find(GRAPH_MEMORY, node->alloc.dptr);
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE) return object_find(GRAPH_MEMORY, node->free.dptr);
    return NULL;
}

CUresult graph_memory_free(struct object *memory) {
    REQUIRE(memory->active, INVALID_VALUE);
    device_refund(memory->device, memory->charged_bytes);
    footprint_remove(memory);
    memory->charged_bytes = 0;
    memory->active = false;
    if (memory->references == 0) object_destroy(memory);
    return CUDA_SUCCESS;
}

void graph_hold(struct graph *graph, struct object *user_object, unsigned count) {
    struct hold *hold = malloc(sizeof *hold);
    *hold = (struct hold){graph->holds, user_object, count};
    graph->holds = hold;
}

struct graph *graph_copy(const struct graph *original) {
    struct graph *copy = graph_create();
    for (struct node *node = original->nodes; node; node = node->next) {
        CUgraphNodeParams *added = &append(copy, &node->parameters)->parameters;
        if (memory_of(added)) memory_of(added)->references++;
        if (added->type == CU_GRAPH_NODE_TYPE_GRAPH)
            added->graph.graph = (CUgraph)graph_copy(graph_of(added->graph.graph));
    }
    for (struct hold *hold = original->holds; hold; hold = hold->next) {
        hold->user_object->references += hold->count;
        graph_hold(copy, hold->user_object, hold->count);
    }
    return copy;
}

size_t graph_node_count(const struct graph *graph) {
    size_t count = 0;
    for (const struct node *node = graph->nodes; node; node = node->next) {
        const CUgraphNodeParams *step = &node->parameters;
        count += step->type == CU_GRAPH_NODE_TYPE_GRAPH ? graph_node_count(graph_of(step->graph.graph)) : 1;
    }
    return count;
}

void graph_destroy(struct graph *graph) {
    if (graph->footprint) footprint_remove_nodes(graph->footprint, graph_node_count(graph));
    for (struct node *node; (node = graph->nodes); free(node)) {
        graph->nodes = node->next;
        struct object *memory = memory_of(&node->parameters);
        if (memory && --memory->references == 0 && !memory->active) object_destroy(memory);
        if (node->parameters.type == CU_GRAPH_NODE_TYPE_GRAPH)
            graph_destroy(graph_of(node->parameters.graph.graph));
    }
    for (struct hold *hold; (hold = graph->holds); free(hold)) {
        graph->holds = hold->next;
        user_object_release(hold->user_object, hold->count);
    }
    *graph = (struct graph){0};
    free(last_destroyed);
    last_destroyed = graph;
}

CUresult graph_add(struct graph *graph, CUgraphNodeParams *parameters, CUgraphNode *handle) {
    REQUIRE(graph, INVALID_VALUE);
    if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        TRY(device_check(device_at(parameters->alloc.poolProps.location)));
        struct object *memory = object_create(GRAPH_MEMORY, NULL);
        memory->device = device_at(parameters->alloc.poolProps.location);
        object_place(memory, parameters->alloc.bytesize, 512);
        parameters->alloc.dptr = memory->handle;
    } else if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        REQUIRE(memory_of(parameters), INVALID_VALUE);
        memory_of(parameters)->references++;
    }
    struct node *node = append(graph, parameters);
    if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH &&
        parameters->graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
        node->parameters.graph.graph = (CUgraph)graph_copy(graph_of(parameters->graph.graph));
    if (handle) *handle = (CUgraphNode)node;
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER();
    *graph = (CUgraph)graph_create();
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original) {
    ENTER();
    REQUIRE(original, INVALID_VALUE);
    *clone = (CUgraph)graph_copy(graph_of(original));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER();
    REQUIRE(graph, INVALID_VALUE);
    graph_destroy(graph_of(graph));
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *parameters) {
    ENTER();
    return graph_add(graph_of(graph), parameters, node);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS *allocation) {
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = *allocation};
    TRY(cuGraphAddNode(node, graph, after, count, &parameters));
    allocation->dptr = parameters.alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                               CUdeviceptr address) {
    CUgraphNodeParams parameters = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}};
    return cuGraphAddNode(node, graph, after, count, &parameters);
}

CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *parameters) {
    return cuGraphAddNode_v2(node, graph, after, edges, count, parameters);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    ENTER();
    REQUIRE(graph, INVALID_VALUE);
    size_t found = 0;
    for (struct node *node = graph_of(graph)->nodes; node && (!nodes || found < *count); node = node->next) {
        if (nodes) nodes[found] = (CUgraphNode)node;
        found++;
    }
    *count = found;
    return CUDA_SUCCESS;
}

static const CUgraphNodeParams *parameters_of(CUgraphNode node) { return &((struct node *)node)->parameters; }

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    ENTER();
    *type = parameters_of(node)->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *allocation) {
    ENTER();
    REQUIRE(parameters_of(node)->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC, INVALID_VALUE);
    *allocation = parameters_of(node)->alloc;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address) {
    ENTER();
    REQUIRE(parameters_of(node)->type == CU_GRAPH_NODE_TYPE_MEM_FREE, INVALID_VALUE);
    *address = parameters_of(node)->free.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child) {
    ENTER();
    REQUIRE(parameters_of(node)->type == CU_GRAPH_NODE_TYPE_GRAPH, INVALID_VALUE);
    *child = parameters_of(node)->graph.graph;
    return CUDA_SUCCESS;
}
