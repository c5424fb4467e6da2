/* Created, primary and green contexts, and each thread's stack of current ones. */
#include "driver.h"

#define MAX_DEPTH 64

static __thread struct object *stack[MAX_DEPTH];
static __thread int depth;
static struct object *primaries[DEVICE_COUNT];

static struct object *top(void) { return depth ? stack[depth - 1] : NULL; }

CUresult context_current(struct object **context) {
    REQUIRE(top(), INVALID_CONTEXT);
    *context = object_find(CONTEXT, (uintptr_t)top());
    REQUIRE(*context && (*context)->active, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

static CUresult activate(struct object *context) {
    if (context->active) return CUDA_SUCCESS;
    TRY(device_charge(context->device, CONTEXT_BYTES));
    context->charged_bytes = CONTEXT_BYTES;
    context->active = true;
    footprint_start(context);
    fault_lose_memory("STANDIN_LOSE_PER_CONTEXT");
    return CUDA_SUCCESS;
}

static void deactivate(struct object *context) {
    object_destroy_owned(context);
    footprint_end(context);
    if (context->active)
        device_count_hidden(context->device, -(int64_t)(context->charged_bytes - CONTEXT_BYTES));
    device_refund(context->device, context->charged_bytes);
    context->charged_bytes = 0;
    context->last_texture = 0;
    context->active = false;
}

static void destroy(struct object *context) {
    if (top() == context) stack[--depth] = NULL;
    deactivate(context);
    object_destroy(context);
}

CUresult cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device) {
    ENTER();
    TRY(device_check(device));
    REQUIRE(depth < MAX_DEPTH, OUT_OF_MEMORY);
    struct object *context = object_create(CONTEXT, NULL);
    context->device = device;
    if (activate(context) != CUDA_SUCCESS) {
        object_destroy(context);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stack[depth++] = context;
    *handle = handle_of(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext handle) {
    ENTER();
    struct object *context = handle_find(CONTEXT, handle);
    REQUIRE(context && context != primaries[context->device], INVALID_CONTEXT);
    destroy(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *handle, unsigned flags) {
    ENTER_CONTEXT();
    context->references++;
    *handle = handle_of(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext handle) {
    ENTER_CONTEXT();
    REQUIRE(handle == handle_of(context), INVALID_CONTEXT);
    if (--context->references == 0) destroy(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *handle) {
    TRY(driver_ready());
    *handle = handle_of(top());
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext handle) {
    ENTER();
    REQUIRE(!handle || handle_find(CONTEXT, handle), INVALID_CONTEXT);
    if (depth) stack[--depth] = NULL;
    if (handle) stack[depth++] = (struct object *)handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
    ENTER();
    REQUIRE(handle_find(CONTEXT, handle) && depth < MAX_DEPTH, INVALID_CONTEXT);
    stack[depth++] = (struct object *)handle;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *handle) {
    ENTER();
    REQUIRE(top(), INVALID_CONTEXT);
    if (handle) *handle = handle_of(top());
    stack[--depth] = NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    ENTER_CONTEXT();
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    ENTER_CONTEXT();
    pool_trim_all();
    return CUDA_SUCCESS;
}

/* A primary context keeps its handle through resets. */
static CUresult retain_primary(CUdevice device) {
    TRY(device_check(device));
    if (!primaries[device]) {
        primaries[device] = object_create(CONTEXT, NULL);
        primaries[device]->device = device;
        primaries[device]->references = 0;
    }
    TRY(activate(primaries[device]));
    primaries[device]->references++;
    return CUDA_SUCCESS;
}

static CUresult release_primary(CUdevice device) {
    TRY(device_check(device));
    REQUIRE(primaries[device] && primaries[device]->references > 0, INVALID_CONTEXT);
    if (--primaries[device]->references == 0) deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
    ENTER();
    TRY(retain_primary(device));
    *handle = handle_of(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    ENTER();
    return release_primary(device);
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    ENTER();
    TRY(device_check(device));
    if (primaries[device]) deactivate(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    ENTER();
    TRY(device_check(device));
    *flags = 0;
    *active = primaries[device] && primaries[device]->active;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
    ENTER();
    *resource = (CUdevResource){.type = type};
    return device_check(device);
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources, unsigned count) {
    static char whole_device;
    ENTER();
    *description = (CUdevResourceDesc)&whole_device;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *handle, CUdevResourceDesc description, CUdevice device,
                          unsigned flags) {
    ENTER();
    REQUIRE(description && flags == CU_GREEN_CTX_DEFAULT_STREAM, INVALID_VALUE);
    TRY(retain_primary(device));
    struct object *green = object_create(GREEN_CONTEXT, NULL);
    green->device = device;
    *handle = handle_of(green);
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle) {
    ENTER();
    struct object *green = handle_find(GREEN_CONTEXT, handle);
    REQUIRE(green, INVALID_CONTEXT);
    CUdevice device = green->device;
    object_destroy(green);
    return release_primary(device);
}

/* The stream belongs to no context: destroying its green context leaves it behind. */
CUresult cuGreenCtxStreamCreate(CUstream *handle, CUgreenCtx green, unsigned flags, int priority) {
    ENTER();
    REQUIRE(handle_find(GREEN_CONTEXT, green), INVALID_CONTEXT);
    REQUIRE(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    struct object *stream = object_create(STREAM, NULL);
    stream->device = handle_find(GREEN_CONTEXT, green)->device;
    if (primaries[stream->device]->active) footprint_add(stream, primaries[stream->device]);
    *handle = handle_of(stream);
    return CUDA_SUCCESS;
}
