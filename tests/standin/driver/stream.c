/* Streams and events. Work finishes before the call that queues it returns, and kernels do nothing. */
#include "driver.h"

#define LAST_DEFAULT_STREAM 2

CUresult stream_find(CUstream handle, struct object **stream) {
    *stream = handle_find(STREAM, handle);
    REQUIRE(*stream || (uintptr_t)handle <= LAST_DEFAULT_STREAM, INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { return handle_create(STREAM, stream); }

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    return handle_create(STREAM, stream);
}

CUresult cuStreamDestroy_v2(CUstream stream) { return handle_destroy(STREAM, stream); }

CUresult cuEventCreate(CUevent *event, unsigned flags) { return handle_create(EVENT, event); }

CUresult cuEventDestroy_v2(CUevent event) { return handle_destroy(EVENT, event); }

CUresult cuStreamSynchronize(CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    if (capture_graph(stream)) {
        stream->capture.invalidated = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    pool_trim_all();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    if (!capture_graph(stream)) return CUDA_SUCCESS;
    stream->capture.invalidated = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    REQUIRE(!capture_graph(stream), NOT_SUPPORTED);
    worker_run(function, data);
    return CUDA_SUCCESS;
}

struct callback {
    CUstreamCallback function;
    CUstream stream;
    void *data;
};

static void call_back(void *data) {
    struct callback *callback = data;
    callback->function(callback->stream, CUDA_SUCCESS, callback->data);
}

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void *data, unsigned flags) {
    return cuLaunchHostFunc(stream, call_back, &(struct callback){function, stream, data});
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **arguments, void **extra) {
    ENTER_CONTEXT();
    struct object *stream;
    TRY(stream_find(handle, &stream));
    int kernel = kernel_find(function);
    REQUIRE(kernel >= 0, INVALID_HANDLE);
    /* Most of these travel on the stack, where a careless hook would drop them. */
    REQUIRE(grid_x && grid_y && grid_z && block_x && block_y && block_z && shared_bytes <= 48 * 1024 &&
                !(arguments && extra),
            INVALID_VALUE);
    footprint_launch(context, kernel);
    struct graph *graph = capture_graph(stream);
    if (graph) return graph_add(graph, &(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL}, NULL);
    fault_lose_memory("STANDIN_LOSE_PER_LAUNCH");
    size_t hidden_bytes = fault_setting("STANDIN_HIDE_PER_LAUNCH");
    TRY(device_charge(context->device, hidden_bytes));
    context->charged_bytes += hidden_bytes;
    device_count_hidden(context->device, (int64_t)hidden_bytes);
    return CUDA_SUCCESS;
}
