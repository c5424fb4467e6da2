#if __has_include(<cutensor.h>) /* The linter reads this file on machines without the library too. */
#include <cutensor.h>

#include "twins.h"

NOINLINE static void tensor_description(void) {
    cutensorHandle_t handle;
    cutensorTensorDescriptor_t tensor;
    CHECK(cutensorCreate(&handle));
    CHECK(cutensorCreateTensorDescriptor(handle, &tensor, 1, (int64_t[]){64}, NULL, CUDA_R_32F, 128));
    if (clean) CHECK(cutensorDestroyTensorDescriptor(tensor));
    CHECK(cutensorDestroy(handle));
}

MAIN(CASE(tensor_description))
#endif
