/* Copies, and __device__ variables. Only the first bytes of an allocation are kept, negated, so that no scan
 * of the host finds a pointer in them. */
#include "driver.h"

enum { KEPT_BYTES = 200 }; /* The size of an object's state. */

static CUresult find_kept(CUdeviceptr address, size_t size_bytes, unsigned char **kept, size_t *kept_bytes) {
    const struct object *memory = object_containing(DEVICE_MEMORY, address);
    REQUIRE(memory && address + size_bytes <= memory->handle + memory->size_bytes, INVALID_VALUE);
    size_t offset = address - memory->handle;
    *kept_bytes = offset >= KEPT_BYTES               ? 0
                  : size_bytes < KEPT_BYTES - offset ? size_bytes
                                                     : KEPT_BYTES - offset;
    *kept = (unsigned char *)memory->state + (*kept_bytes ? offset : 0);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size_bytes) {
    ENTER_CONTEXT();
    unsigned char *kept;
    TRY(find_kept(to, size_bytes, &kept, &size_bytes));
    for (size_t i = 0; i < size_bytes; i++) kept[i] = (unsigned char)-((const unsigned char *)from)[i];
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size_bytes, CUstream handle) {
    ENTER_CONTEXT();
    REQUIRE(!fault_setting("STANDIN_FAILED_COPIES"), INVALID_CONTEXT);
    if (object_containing(MANAGED_MEMORY, from)) {
        memcpy(to, (const void *)from, size_bytes);
        return CUDA_SUCCESS;
    }
    unsigned char *kept;
    size_t kept_bytes;
    TRY(find_kept(from, size_bytes, &kept, &kept_bytes));
    memset(to, 0, size_bytes);
    for (size_t i = 0; i < kept_bytes; i++) ((unsigned char *)to)[i] = (unsigned char)-kept[i];
    return CUDA_SUCCESS;
}

/* Only for the context. */
CUresult cuPointerGetAttribute(void *answer, CUpointer_attribute attribute, CUdeviceptr address) {
    ENTER();
    const struct object *memory = object_containing(DEVICE_MEMORY, address);
    if (!memory) memory = object_containing(MANAGED_MEMORY, address);
    REQUIRE(memory && attribute == CU_POINTER_ATTRIBUTE_CONTEXT, INVALID_VALUE);
    *(CUcontext *)answer = memory->context ? handle_of(memory->context) : NULL;
    return CUDA_SUCCESS;
}

/* Each call makes a variable of one word. */
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size_bytes, CUmodule module, const char *name) {
    REQUIRE(module && name, INVALID_VALUE);
    return cuMemAlloc_v2(address, *size_bytes = sizeof *address);
}
