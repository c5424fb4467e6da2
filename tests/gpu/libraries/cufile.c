#if __has_include(<cufile.h>) /* The linter reads this file on machines without the library too. */
#include <cufile.h>
#include <fcntl.h>
#include <unistd.h>

#include "twins.h"

enum { BUFFER_BYTES = 1 << 20 };

static void require(CUfileError_t status, const char *call) {
    if (status.err == CU_FILE_SUCCESS) return;
    fprintf(stderr, "%s gave %d\n", call, status.err);
    exit(EXIT_UNSUPPORTED);
}

static void start(void) {
    CHECK(cudaFree(NULL));
    require(cuFileDriverOpen(), "cuFileDriverOpen");
}

/* The session stays open, for cuFile to close at exit. */
NOINLINE static void file(void) {
    start();
    CUfileDescr_t description = {.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD,
                                 .handle.fd = open("data", O_CREAT | O_RDWR | O_DIRECT, 0600)};
    CUfileHandle_t handle;
    require(cuFileHandleRegister(&handle, &description), "cuFileHandleRegister");
    if (clean) cuFileHandleDeregister(handle);
    close(description.handle.fd);
}

/* The correct twin leaves its second registration to the end of the session. */
NOINLINE static void buffer(void) {
    start();
    void *memory;
    CHECK(cudaMalloc(&memory, BUFFER_BYTES));
    require(cuFileBufRegister(memory, BUFFER_BYTES, 0), "cuFileBufRegister");
    if (clean) {
        CHECK(cuFileBufDeregister(memory).err);
        CHECK(cuFileBufRegister(memory, BUFFER_BYTES, 0).err);
        CHECK(cuFileDriverClose().err);
    }
    CHECK(cudaFree(memory));
}

MAIN(CASE(file), CASE(buffer))
#endif
