/* The driver's life: start-up state, the lock, fork and shutdown. */
#include <pthread.h>

#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUresult status = CUDA_ERROR_NOT_INITIALIZED;
static void *volatile startup_blocks[4];

CUresult driver_ready(void) { return status; }

CUresult driver_lock(void) {
    TRY(status);
    REQUIRE(!on_worker_thread, NOT_PERMITTED);
    pthread_mutex_lock(&lock);
    return CUDA_SUCCESS;
}

void driver_unlock(int *unused) { pthread_mutex_unlock(&lock); }

static void shut_down(void) {
    status = CUDA_ERROR_DEINITIALIZED;
    fault_lose_memory("STANDIN_LOSE_AT_EXIT");
}

static void forbid_in_child(void) { status = CUDA_ERROR_NOT_INITIALIZED; }

static void start(void) {
    for (int i = 0; i < 3; i++) startup_blocks[i] = calloc(1, 40000);
    /* Valgrind calls part of the real driver's start-up state "possibly lost". */
    // NOLINTNEXTLINE(bugprone-misplaced-pointer-arithmetic-in-alloc): an interior pointer on purpose.
    startup_blocks[3] = (char *)calloc(1, 2312) + 1000;
    device_init();
    request_init();
    worker_start();
    pthread_atfork(NULL, NULL, forbid_in_child);
    atexit(shut_down);
    status = CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(!fault_setting("STANDIN_NO_DEVICE"), NO_DEVICE);
    REQUIRE(!fault_setting("STANDIN_NO_ADDRESSES"), OUT_OF_MEMORY);
    pthread_once(&once, start);
    return status;
}

CUresult cuDriverGetVersion(int *version) {
    int chosen = (int)fault_setting("STANDIN_VERSION");
    *version = chosen ? chosen : 13000;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error == CUDA_SUCCESS           ? "CUDA_SUCCESS"
            : error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE"
                                            : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }
