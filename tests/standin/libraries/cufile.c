/* A libcufile.so.0 with one file at a time. Like the real one, it closes its session through its own export.
 */
#include <stdlib.h>

#include "more_libraries.h"

static const struct file_status success;
static void *file;

struct file_status cuFileHandleRegister(void **handle, void *description) {
    *handle = file = malloc(64);
    return success;
}

void cuFileHandleDeregister(void *handle) {
    free(handle);
    file = NULL;
}

struct file_status cuFileBufRegister(const void *buffer, size_t size_bytes, int flags) {
    return size_bytes ? success : (struct file_status){FILE_CUDA_ERROR, FILE_DRIVER_ERROR};
}

struct file_status cuFileBufDeregister(const void *buffer) {
    return success;
}

struct file_status cuFileDriverClose_v2(void) {
    free(file);
    file = NULL;
    return success;
}

__attribute__((destructor)) static void close_session(void) {
    if (cuFileDriverClose_v2().error) abort();
}
