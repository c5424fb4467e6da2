/* The calls of the stand-in cuBLAS and cuFFT. Each returns 0 on success. */
#ifndef CUDA_LIBRARIES_H
#define CUDA_LIBRARIES_H

typedef struct cublas_handle *cublasHandle_t;
typedef int cufftHandle;

enum { CUFFT_C2C = 0x29 };

#pragma GCC visibility push(default)
int cublasCreate_v2(cublasHandle_t *handle);
int cublasDestroy_v2(cublasHandle_t handle);
int cublasSetStream_v2(cublasHandle_t handle, void *stream);
int cufftPlan1d(cufftHandle *plan, int points, int type, int batch);
int cufftPlanMany(cufftHandle *plan, int rank, int *points, int *input_shape, int input_stride,
                  int input_distance, int *output_shape, int output_stride, int output_distance, int type,
                  int batch);
int cufftDestroy(cufftHandle plan);
#pragma GCC visibility pop

#endif
