/* Notifications, and resources of other APIs. Whatever names the foreign resource is accepted. */
#include "driver.h"

CUresult cuDeviceRegisterAsyncNotification(CUdevice device, CUasyncCallback function, void *data,
                                           CUasyncCallbackHandle *handle) {
    return handle_create_global(CALLBACK, handle);
}

CUresult cuDeviceUnregisterAsyncNotification(CUdevice device, CUasyncCallbackHandle handle) {
    return handle_destroy(CALLBACK, handle);
}

CUresult cuLogsRegisterCallback(CUlogsCallback function, void *data, CUlogsCallbackHandle *handle) {
    return handle_create_global(CALLBACK, handle);
}

CUresult cuLogsUnregisterCallback(CUlogsCallbackHandle handle) { return handle_destroy(CALLBACK, handle); }

CUresult cuCoredumpRegisterStartCallback(CUcoredumpStatusCallback function, void *data,
                                         CUcoredumpCallbackHandle *handle) {
    return handle_create_global(CALLBACK, handle);
}

CUresult cuCoredumpDeregisterStartCallback(CUcoredumpCallbackHandle handle) {
    return handle_destroy(CALLBACK, handle);
}

CUresult cuCoredumpRegisterCompleteCallback(CUcoredumpStatusCallback function, void *data,
                                            CUcoredumpCallbackHandle *handle) {
    return handle_create_global(CALLBACK, handle);
}

CUresult cuCoredumpDeregisterCompleteCallback(CUcoredumpCallbackHandle handle) {
    return handle_destroy(CALLBACK, handle);
}

CUresult cuImportExternalMemory(CUexternalMemory *memory, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *source) {
    return handle_create(EXTERNAL_MEMORY, memory);
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr *address, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *part) {
    return cuMemAlloc_v2(address, part->size);
}

CUresult cuDestroyExternalMemory(CUexternalMemory memory) { return handle_destroy(EXTERNAL_MEMORY, memory); }

CUresult cuImportExternalSemaphore(CUexternalSemaphore *semaphore,
                                   const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *source) {
    return handle_create(EXTERNAL_SEMAPHORE, semaphore);
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore semaphore) {
    return handle_destroy(EXTERNAL_SEMAPHORE, semaphore);
}

CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *resource, unsigned buffer, unsigned flags) {
    return handle_create(GRAPHICS_RESOURCE, resource);
}

CUresult cuGraphicsUnregisterResource(CUgraphicsResource resource) {
    return handle_destroy(GRAPHICS_RESOURCE, resource);
}

CUresult cuGLRegisterBufferObject(unsigned buffer) { return driver_ready(); }

CUresult cuEGLStreamConsumerConnect(void **connection, void *stream) {
    *connection = NULL;
    return driver_ready();
}
