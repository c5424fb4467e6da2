/* Handles of real libraries that work with no GPU, but that not every toolkit has. A macro chooses one.
 * The calls are declared here, so that the linter can read this file without NVIDIA's headers. */
#include "gpu.h"

int nvvmCreateProgram(void **program);
int nvvmDestroyProgram(void **program);
int nvFatbinCreate(void **fatbin, const char **options, size_t option_count);
int nvFatbinDestroy(void **fatbin);
int cusparseSpGEAM_createDescr(void **description);
int cusparseSpGEAM_destroyDescr(void *description);
int cublasLtGroupedMatrixLayoutCreate(void **layout, int type, int groups, const void *rows,
                                      const void *columns, const void *strides);
int cublasLtMatrixLayoutDestroy(void *layout);

BARE_CASE(handle) {
    void *made;
#if defined(NVVM)
    CHECK(nvvmCreateProgram(&made));
    if (clean) CHECK(nvvmDestroyProgram(&made));
#elif defined(NVFATBIN)
    CHECK(nvFatbinCreate(&made, (const char *[]){"-64"}, 1));
    if (clean) CHECK(nvFatbinDestroy(&made));
#elif defined(CUSPARSE)
    CHECK(cusparseSpGEAM_createDescr(&made));
    if (clean) CHECK(cusparseSpGEAM_destroyDescr(made));
#else
    enum { REAL_32F = 0 };
    static const int sizes[] = {16, 16};
    CHECK(cublasLtGroupedMatrixLayoutCreate(&made, REAL_32F, 2, sizes, sizes, sizes));
    if (clean) CHECK(cublasLtMatrixLayoutDestroy(made));
#endif
}
