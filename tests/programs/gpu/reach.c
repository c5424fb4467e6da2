/* Where the program keeps a device pointer, or fails to. */
#include <culeak.h>
#include <semaphore.h>

#include "gpu.h"
#include "trap.h"

NOINLINE static CUdeviceptr make_buffer(void) {
    CUdeviceptr buffer;
    CHECK(cuMemAlloc_v2(&buffer, 1000));
    return buffer;
}

struct holder {
    /* The allocator overwrites the start of a freed block. */
    char padding[56];
    volatile CUdeviceptr buffer;
};

NOINLINE static struct holder *make_holder(void) {
    struct holder *holder = calloc(1, sizeof *holder);
    holder->buffer = make_buffer();
    return holder;
}

CUdeviceptr global_buffer;
CUstream global_stream;
struct holder *global_holder;
void *global_pinned;
__thread CUdeviceptr thread_buffer;

CASE(in_global) { global_buffer = make_buffer(); }

CASE(handle_in_global) { CHECK(cuStreamCreate(&global_stream, 0)); }

CASE(in_thread_local) { thread_buffer = make_buffer(); }

CASE(in_heap_block) { global_holder = make_holder(); }

CASE(in_pinned_memory) {
    CHECK(cuMemHostAlloc(&global_pinned, 4096, 0));
    *(CUdeviceptr *)global_pinned = make_buffer();
}

CASE(in_freed_block) { free(make_holder()); }

CASE(in_lost_block) { make_holder(); }

CASE(lost_before_fault) {
    make_buffer();
    trap_at_once();
}

CASE(overwritten) {
    for (volatile int i = 0; i < 3; i++) global_buffer = make_buffer();
}

CASE(interior_only) { global_buffer = make_buffer() + 100; }

CASE(ignored) { culeak_ignore((void *)make_buffer()); }

static void exit_holding(int status) {
    volatile CUdeviceptr buffer = make_buffer();
    exit(buffer ? status : EXIT_FAILED_CALL);
}

CASE(in_frame_at_success) { exit_holding(0); }

CASE(in_frame_at_failure) { exit_holding(3); }

static sem_t allocated;

static void *hold_forever(void *context) {
    pthread_setname_np(pthread_self(), "holder");
    CHECK(cuCtxSetCurrent(context));
    volatile CUdeviceptr buffer = make_buffer();
    sem_post(&allocated);
    while (buffer) pause();
    return NULL;
}

static void *drop_and_end(void *context) {
    CHECK(cuCtxSetCurrent(context));
    UNUSED volatile CUdeviceptr buffer = make_buffer();
    return NULL;
}

static pthread_t spawn(void *(*work)(void *)) {
    CUcontext context;
    pthread_t thread;
    CHECK(cuCtxGetCurrent(&context));
    CHECK(pthread_create(&thread, NULL, work, context));
    return thread;
}

CASE(in_running_thread) {
    sem_init(&allocated, 0, 0);
    spawn(hold_forever);
    while (sem_wait(&allocated) != 0) continue;
}

CASE(in_dead_thread) { CHECK(pthread_join(spawn(drop_and_end), NULL)); }

CASE(registered_range) {
    void *range = aligned_alloc(4096, 8192);
    CHECK(cuMemHostRegister_v2(range, 8192, 0));
    if (!clean) return;
    CHECK(cuMemHostUnregister(range));
    free(range);
}

CASE(piece_of_custom_pool) {
    global_buffer = make_buffer();
    culeak_pool_alloc((void *)(global_buffer + 256), 128);
    if (clean) culeak_pool_free((void *)(global_buffer + 256));
}
