/* Counted user objects, whose destructors run on the driver's thread. */
#include "graph.h"

void user_object_release(struct object *object, unsigned count) {
    object->references -= count;
    if (object->references > 0) return;
    worker_run(object->user.destroy, object->user.data);
    object_destroy(object);
}

CUresult cuUserObjectCreate(CUuserObject *handle, void *data, CUhostFn destroy, unsigned count,
                            unsigned flags) {
    ENTER();
    REQUIRE(destroy && count > 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    struct object *object = object_create(USER_OBJECT, NULL);
    object->references = count;
    object->user.destroy = destroy;
    object->user.data = data;
    *handle = handle_of(object);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
    ENTER();
    struct object *object = handle_find(USER_OBJECT, handle);
    REQUIRE(object, INVALID_VALUE);
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
    ENTER();
    struct object *object = handle_find(USER_OBJECT, handle);
    REQUIRE(object && count <= object->references, INVALID_VALUE);
    user_object_release(object, count);
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count, unsigned flags) {
    ENTER();
    struct object *object = handle_find(USER_OBJECT, handle);
    REQUIRE(graph && object, INVALID_VALUE);
    if (!(flags & CU_GRAPH_USER_OBJECT_MOVE)) object->references += count;
    graph_hold(graph_of(graph), object, count);
    return CUDA_SUCCESS;
}
