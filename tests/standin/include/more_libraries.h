/* A few calls of each smaller stand-in library, with the real ones' arguments. */
#ifndef MORE_LIBRARIES_H
#define MORE_LIBRARIES_H

#include <stddef.h>

struct file_status {
    int error, driver_error;
};

enum { FILE_CUDA_ERROR = 5011, FILE_DRIVER_ERROR = 201 };

#pragma GCC visibility push(default)
unsigned char *nppiMalloc_8u_C3(int width, int height, int *step_bytes);
void nppiFree(void *image);
float *nppsMalloc_32f(size_t count);
void nppsFree(void *signal);

void *fftw_plan_dft_1d(int points, void *in, void *out, int sign, unsigned flags);
void *fftw_plan_many_dft(int rank, const int *points, int batch, void *in, const int *in_shape, int in_stride,
                         int in_distance, void *out, const int *out_shape, int out_stride, int out_distance,
                         int sign, unsigned flags);
void fftw_destroy_plan(void *plan);
void *fftw_malloc(size_t size_bytes);
void fftw_free(void *block);

struct file_status cuFileHandleRegister(void **handle, void *description);
void cuFileHandleDeregister(void *handle);
struct file_status cuFileBufRegister(const void *buffer, size_t size_bytes, int flags);
struct file_status cuFileBufDeregister(const void *buffer);
struct file_status cuFileDriverClose_v2(void);

int nvjpegCreateEx(int backend, void *device_allocator, void *pinned_allocator, unsigned flags,
                   void **handle);
int nvjpegDestroy(void *handle);
int nvjpegDecoderStateCreate(void *handle, void *decoder, void **state);
int nvjpegJpegStateDestroy(void *state);

int cutensorCreatePermutation(void *handle, void **operation, void *a, const int *modes_a, int operator_a,
                              void *b, const int *modes_b, void *precision);
int cutensorDestroyOperationDescriptor(void *operation);

int cudssDataCreate(void *handle, void **data);
int cudssDataDestroy(void *handle, void *data);

/* The agent exports the names of the first release, but not of the second. */
#define DECLARE_JIT_LINK(release)                                                                            \
    int __nvJitLinkCreate##release(void **handle, unsigned option_count, const char **options);              \
    int __nvJitLinkDestroy##release(void **handle);
DECLARE_JIT_LINK(_13_5)
DECLARE_JIT_LINK(_21_10)
#pragma GCC visibility pop

#endif
