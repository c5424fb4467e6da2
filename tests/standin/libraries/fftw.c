/* FFTW's interface: on the processor, or with ON_GPU as cuFFTW, whose plans each hold one of cuFFT's. */
#include <stdlib.h>

#include "cuda_libraries.h"
#include "more_libraries.h"

enum { ESTIMATE = 1 };

void *fftw_plan_dft_1d(int points, void *in, void *out, int sign, unsigned flags) {
    cufftHandle *plan = flags == ESTIMATE ? malloc(sizeof *plan) : NULL;
#ifdef ON_GPU
    if (plan && cufftPlan1d(plan, points, CUFFT_C2C, 1)) abort();
#endif
    return plan;
}

void *fftw_plan_many_dft(int rank, const int *points, int batch, void *in, const int *in_shape, int in_stride,
                         int in_distance, void *out, const int *out_shape, int out_stride, int out_distance,
                         int sign, unsigned flags) {
    return fftw_plan_dft_1d(*points * batch, in, out, sign, flags);
}

void fftw_destroy_plan(void *plan) {
#ifdef ON_GPU
    if (plan) cufftDestroy(*(cufftHandle *)plan);
#endif
    free(plan);
}

void *fftw_malloc(size_t size_bytes) {
    void *block;
    return posix_memalign(&block, 16, size_bytes) ? NULL : block;
}

void fftw_free(void *block) { free(block); }
