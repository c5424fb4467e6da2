/* Stands in for nvJPEG, cuTENSOR, cuDSS and later releases of nvJitLink, with a host block for each handle.
 */
#include <stdlib.h>

#include "more_libraries.h"

static int create(void **handle) {
    *handle = calloc(1, 100);
    return 0;
}

static int destroy(void *handle) {
    free(handle);
    return 0;
}

int nvjpegCreateEx(int backend, void *device_allocator, void *pinned_allocator, unsigned flags,
                   void **handle) {
    return create(handle);
}
int nvjpegDestroy(void *handle) { return destroy(handle); }
int nvjpegDecoderStateCreate(void *handle, void *decoder, void **state) { return create(state); }
int nvjpegJpegStateDestroy(void *state) { return destroy(state); }

int cutensorCreatePermutation(void *handle, void **operation, void *a, const int *modes_a, int operator_a,
                              void *b, const int *modes_b, void *precision) {
    return create(operation);
}
int cutensorDestroyOperationDescriptor(void *operation) { return destroy(operation); }

int cudssDataCreate(void *handle, void **data) { return create(data); }
int cudssDataDestroy(void *handle, void *data) { return destroy(data); }

#define JIT_LINK(release)                                                                                    \
    int __nvJitLinkCreate##release(void **handle, unsigned option_count, const char **options) {             \
        return create(handle);                                                                               \
    }                                                                                                        \
    int __nvJitLinkDestroy##release(void **handle) {                                                         \
        free(*handle);                                                                                       \
        *handle = NULL;                                                                                      \
        return 0;                                                                                            \
    }
JIT_LINK(_13_5)
JIT_LINK(_21_10)
