/* Library handles. cuBLAS and cuFFT are linked, or with LOADED opened by dlopen. */
#include <culeak.h>

#include "cuda_libraries.h"
#include "gpu.h"

#ifdef LOADED
static void *find(const char *library, const char *name) {
    void *function = dlsym(dlopen(library, RTLD_NOW | RTLD_LOCAL), name);
    CHECK(!function);
    return function;
}
#define CUBLAS(name) ((__typeof__(name) *)find("libcublas.so.13", #name))
#define CUFFT(name) ((__typeof__(name) *)find("libcufft.so.12", #name))
#else
#define CUBLAS(name) name
#define CUFFT(name) name
#endif

CASE(blas_handle) {
    cublasHandle_t handle;
    CHECK(CUBLAS(cublasCreate_v2)(&handle)); /* the only handle */
    if (clean) CHECK(CUBLAS(cublasDestroy_v2)(handle));
}

cublasHandle_t global_handle;

CASE(blas_handle_in_global) { CHECK(CUBLAS(cublasCreate_v2)(&global_handle)); }

CASE(blas_handle_per_request) {
    for (int i = 0; i < 12; i++) {
        cublasHandle_t handle;
        CHECK(CUBLAS(cublasCreate_v2)(&handle));
        if (clean) CHECK(CUBLAS(cublasDestroy_v2)(handle));
        culeak_mark("request");
    }
}

CASE(blas_handle_used) {
    cublasHandle_t handle;
    CHECK(CUBLAS(cublasCreate_v2)(&handle));
    CHECK(CUBLAS(cublasSetStream_v2)(handle, NULL));
    CHECK(CUBLAS(cublasDestroy_v2)(handle));
}

CASE(fft_plan) {
    cufftHandle plan;
    CHECK(CUFFT(cufftPlan1d)(&plan, 1 << 20, CUFFT_C2C, 1));
    if (clean) CHECK(CUFFT(cufftDestroy)(plan));
}

/* Five of the eleven arguments travel on the stack, and the handle has 32 bits. */
CASE(fft_plan_many) {
    int points = 1 << 19;
    struct {
        cufftHandle plan;
        int neighbour;
    } pair = {0, -1};
    CHECK(CUFFT(cufftPlanMany)(&pair.plan, 1, &points, NULL, 1, 0, NULL, 1, 0, CUFFT_C2C, 2));
    if (clean) CHECK(CUFFT(cufftDestroy)(pair.plan));
}
