/* Library calls that only allocate for their caller, as nppiMalloc_8u_C3 and fftw_malloc do.
 *
 * The result is no handle, but ordinary memory that is recorded as the caller's. So it has the true size, a
 * pointer into it keeps it, and cudaFree or free releases it as well as the library's own call does. */
#include "agent/cuda/calls.h"
#include "agent/heap/sampling.h"

/* The driver's hook does the recording, and asks for_caller_origin whose call it serves. */
int on_device_memory_for_caller(struct hooked *hooked) { return hooked_forward(hooked); }

const struct hooked *for_caller_origin(const struct hooked *hooked) {
    const struct hooked *outer = hooked->outer;
    bool serves_caller = outer && outer->row->handler == on_device_memory_for_caller;
    return serves_caller && hooked->row->kind == KIND_DEVICE ? outer : hooked;
}

/* The heap's hooks have no time to ask, so the block is moved afterwards. Left as NVIDIA's, it would not be
 * searched for the program's pointers. */
int on_host_memory_for_caller(struct hooked *hooked) {
    int status = hooked_forward(hooked);
    uint32_t site = hooked_site(hooked, KIND_HOST, -1);
    if (!site || !agent_enter()) return status;
    struct block block;
    if (blocks_remove(*hooked->result, &block)) {
        heap_count(block, false);
        block.site = site;
        if (blocks_insert(block)) heap_count(block, true);
    }
    agent_leave();
    return status;
}
