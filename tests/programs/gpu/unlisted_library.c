/* One of NVIDIA's libraries, going by the name that it is built under, whose calls culeak does not list.
 * Built under a name of the driver's, it plays the driver. PREFIX begins the name of each call. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "cuda_api.h"

#define JOIN(prefix, name) prefix##_##name
#define EXPAND(prefix, name) JOIN(prefix, name)
#define NAMED(name) EXPAND(PREFIX, name)

struct state {
    CUdeviceptr buffer, lent;
};

static volatile CUdeviceptr in_data;
static __thread volatile CUdeviceptr in_thread_data;
static volatile struct state *volatile in_block;

CUdeviceptr NAMED(allocate)(size_t size) {
    CUdeviceptr buffer = 0;
    cuMemAlloc_v2(&buffer, size);
    return buffer;
}

void *NAMED(wrap)(CUdeviceptr buffer, CUdeviceptr lent) {
    struct state *state = malloc(sizeof *state);
    *state = (struct state){buffer, lent};
    return state;
}

void NAMED(keep_in_data)(CUdeviceptr buffer) { in_data = buffer; }
void NAMED(keep_in_thread_data)(CUdeviceptr buffer) { in_thread_data = buffer; }
void NAMED(keep_in_block)(CUdeviceptr buffer) { in_block = NAMED(wrap)(buffer, 0); }

static void *hold(void *buffer) {
    void *volatile held = buffer;
    while (held) pause();
    return NULL;
}

void NAMED(keep_in_thread)(CUdeviceptr buffer) {
    pthread_t thread;
    pthread_create(&thread, NULL, hold, (void *)buffer);
    usleep(50000);
}

void NAMED(lose_pinned)(size_t size, size_t block_size) {
    void *volatile *pinned;
    cuMemAllocHost_v2((void **)&pinned, size);
    *pinned = malloc(block_size);
}

void NAMED(lose_code)(void) {
    CUlibrary code;
    cuLibraryLoadData(&code, "kernels", NULL, NULL, 0, NULL, NULL, 0);
}

/* Named as NVIDIA names the calls that hand something out. */
CUdeviceptr NAMED(MallocImage)(size_t size) { return NAMED(allocate)(size); }
void *NAMED(CreateState)(void) { return NAMED(wrap)(0, 0); }
void NAMED(Encode)(struct state *state, size_t size) { state->buffer = NAMED(allocate)(size); }
void NAMED(CreateShared)(size_t size) { in_data = NAMED(allocate)(size); }

void NAMED(DestroyState)(struct state *state) {
    cuMemFree_v2(state->buffer);
    free(state);
}
