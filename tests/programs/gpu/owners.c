/* Who owes a release. Linked with vendor.c. */
#include "gpu.h"

void vendor_lose_buffer(void);
void vendor_keep_buffer(void);
void vendor_keep_stream(void);

CASE(vendor_loses) { vendor_lose_buffer(); }

CASE(vendor_keeps) { vendor_keep_buffer(); }

CASE(vendor_keeps_a_stream) { vendor_keep_stream(); }

BARE_CASE(first_call) { CHECK(cuInit(0)); }

static void lose_in_callback(void *unused) {
    void *volatile block = calloc(1, 300);
    if (clean) free(block);
    block = NULL;
    scrub_stack();
}

CASE(callback_loses) {
    CHECK(cuLaunchHostFunc(NULL, lose_in_callback, NULL));
    CHECK(cuCtxSynchronize());
}

CASE(one_launch) {
    CUmodule module;
    CHECK(cuModuleLoadData(&module, idle_ptx));
    launch_kernel(module);
    CHECK(cuModuleUnload(module));
}
