#include "agent/cuda/kernel_memory.h"

#include <errno.h>
#include <string.h>

#include "agent/cuda/bindings.h"
#include "agent/cuda/requests.h"
#include "agent/handles/driver.h"

/* The driver reserves the largest stack so far for every thread that the GPU can hold. 0 if unknown. */
static uint64_t local_memory_bytes(void) {
    size_t stack_bytes = 0;
    int device, multiprocessors = 0, threads = 0;
    if (!contexts_current(&device)) return 0;
    DRIVER_CALL("cuCtxGetLimit", (uintptr_t)&stack_bytes, DRIVER_LIMIT_STACK);
    DRIVER_CALL("cuDeviceGetAttribute", (uintptr_t)&multiprocessors, DRIVER_MULTIPROCESSORS,
                (uintptr_t)device);
    DRIVER_CALL("cuDeviceGetAttribute", (uintptr_t)&threads, DRIVER_THREADS_PER_MULTIPROCESSOR,
                (uintptr_t)device);
    return stack_bytes * (uint64_t)multiprocessors * (uint64_t)threads;
}

/* A launch takes either kind of handle, and each call refuses the other's. Both came with CUDA 12.3. */
static const char *name_of(uintptr_t kernel) {
    const char *name = NULL;
    bool is_named = DRIVER_CALL("cuFuncGetName", (uintptr_t)&name, kernel) == 0 ||
                    DRIVER_CALL("cuKernelGetName", (uintptr_t)&name, kernel) == 0;
    return is_named ? name : NULL;
}

/* A site's call is followed by the name of its release, which is empty here. */
static ledger_ref as_call(const char *name) {
    ledger_ref text = name ? ledger_allocate(strlen(name) + 2) : 0;
    if (text) os_put_text(ledger_at(text), name);
    return text;
}

void kernel_memory_after_launch(uintptr_t kernel) {
    enum { LEAST_LOCAL_BYTES = 8 << 20 }; /* Less is code, and not worth a question. */
    uint64_t bytes = requests_purpose.largest_bytes, key = requests_purpose.largest_key;
    requests_purpose.largest_bytes = 0;
    if (bytes < LEAST_LOCAL_BYTES) return;
    int saved_errno = errno;
    uint64_t expected_bytes = local_memory_bytes();
    if (expected_bytes && 2 * bytes >= expected_bytes) {
        const char *name = name_of(kernel);
        if (agent_enter()) {
            requests_change_kind(key, KIND_LOCAL, as_call(name));
            agent_leave();
        }
    }
    errno = saved_errno;
}

/* The heap's size can be set, even to what it is, only until a kernel has used it. Trying might wait for the
 * GPU, so it is done only while that is idle, and only if some request may have been for the heap. */
void kernel_memory_check_heap(void) {
    enum { OVERHEAD_BYTES = 4 << 20 };
    size_t heap_bytes = 0;
    if (!ledger->launches || tls.busy || ledger->gaps >> GAP_DEVICE_HEAP & 1 ||
        DRIVER_CALL("cuCtxGetLimit", (uintptr_t)&heap_bytes, DRIVER_LIMIT_HEAP) != 0 || !agent_enter())
        return;
    uint64_t key = requests_find_unowned(heap_bytes, heap_bytes + OVERHEAD_BYTES);
    agent_leave();
    if (!key && ledger->request_state == REQUESTS_READ) return;
    if (DRIVER_CALL("cuStreamQuery", 0) != 0 ||
        DRIVER_CALL("cuCtxSetLimit", DRIVER_LIMIT_HEAP, heap_bytes) != DRIVER_INVALID_VALUE || !agent_enter())
        return;
    requests_change_kind(key, KIND_DEVICE_HEAP, 0);
    agent_gap(GAP_DEVICE_HEAP, NULL);
    agent_leave();
}
