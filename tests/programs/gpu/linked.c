/* Calls NVIDIA's libraries, which the test links into it statically. */
#include "cuda_libraries.h"
#include "gpu.h"

NOINLINE static void make_handle(void) {
    cublasHandle_t handle;
    CHECK(cublasCreate_v2(&handle));
    if (clean) CHECK(cublasDestroy_v2(handle));
}

CASE(blas) { make_handle(); }

CASE(plans) {
    for (volatile int i = 0; i < 3; i++) {
        cufftHandle plan;
        CHECK(cufftPlan1d(&plan, 100000, CUFFT_C2C, 4));
        if (clean) CHECK(cufftDestroy(plan));
    }
}

/* The user's own, whatever it is called. */
NOINLINE static void cublasScratch(void) {
    *(void *volatile *)malloc(777) = NULL;
} // NOLINT(clang-analyzer-unix.Malloc): the leak.

CASE(own_helper) { cublasScratch(); }
