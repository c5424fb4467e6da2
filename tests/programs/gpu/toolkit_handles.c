/* Handles of real NVIDIA libraries that work with no GPU. Needs the toolkit. */
#include <nvJitLink.h>
#include <nvrtc.h>

#include "gpu.h"

/* cublasLt.h would bring in the runtime's types, which clash with the stand-in's. */
int cublasLtMatmulDescCreate(void **description, int compute_type, int scale_type);
int cublasLtMatmulDescDestroy(void *description);
int cublasLtMatrixLayoutCreate(void **layout, int type, uint64_t rows, uint64_t columns, int64_t stride);
int cublasLtMatrixLayoutDestroy(void *layout);
int cublasLtMatmulPreferenceCreate(void **preference);
int cublasLtMatmulPreferenceDestroy(void *preference);

enum { COMPUTE_32F = 68, REAL_32F = 0 };

static const char source[] = "__global__ void idle() {}";

BARE_CASE(rtc_program) {
    nvrtcProgram program;
    CHECK(nvrtcCreateProgram(&program, source, "idle.cu", 0, NULL, NULL));
    if (clean) CHECK(nvrtcDestroyProgram(&program));
}

/* NVRTC itself still points to the last program that it compiled. */
BARE_CASE(compiled_rtc_program) {
    nvrtcProgram program;
    CHECK(nvrtcCreateProgram(&program, source, "idle.cu", 0, NULL, NULL));
    CHECK(nvrtcCompileProgram(program, 0, NULL));
    if (clean) CHECK(nvrtcDestroyProgram(&program));
}

BARE_CASE(jit_linker) {
    nvJitLinkHandle linker;
    CHECK(nvJitLinkCreate(&linker, 1, (const char *[]){"-arch=sm_90"}));
    if (clean) CHECK(nvJitLinkDestroy(&linker));
}

BARE_CASE(matmul_description) {
    void *description;
    CHECK(cublasLtMatmulDescCreate(&description, COMPUTE_32F, REAL_32F));
    if (clean) CHECK(cublasLtMatmulDescDestroy(description));
}

BARE_CASE(matrix_layout) {
    void *layout;
    CHECK(cublasLtMatrixLayoutCreate(&layout, REAL_32F, 16, 16, 16));
    if (clean) CHECK(cublasLtMatrixLayoutDestroy(layout));
}

BARE_CASE(matmul_preference) {
    void *preference;
    CHECK(cublasLtMatmulPreferenceCreate(&preference));
    if (clean) CHECK(cublasLtMatmulPreferenceDestroy(preference));
}
