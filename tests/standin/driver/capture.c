/* Stream capture. */
#include "graph.h"

struct graph *capture_graph(struct object *stream) {
    return stream ? stream->capture.graph : NULL;
}

static CUresult begin(CUstream handle, struct graph *borrowed) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    REQUIRE(stream, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!capture_graph(stream), ILLEGAL_STATE);
    stream->capture.graph = borrowed ? borrowed : graph_create();
    stream->capture.borrowed = borrowed != NULL;
    stream->capture.invalidated = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) { return begin(stream, NULL); }

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode) {
    REQUIRE(graph, INVALID_VALUE);
    return begin(stream, graph_of(graph));
}

CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data) {
    return cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, mode);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *result) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    struct graph *graph = capture_graph(stream);
    REQUIRE(graph, ILLEGAL_STATE);
    stream->capture.graph = NULL;
    bool invalidated = stream->capture.invalidated;
    if (invalidated && !stream->capture.borrowed) graph_destroy(graph);
    if (result) *result = invalidated ? NULL : (CUgraph)graph;
    return invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture_graph(stream))
        *status = stream->capture.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                              : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}
