/* Who points to what one of NVIDIA's libraries made. Linked with unlisted_library.c, twice. */
#include <culeak.h>

#include "gpu.h"

enum { BYTES = 7000, LENT_BYTES = 7001, BLOCK_BYTES = 7002 };

CUdeviceptr library_allocate(size_t size), driver_allocate(size_t size);
void *library_wrap(CUdeviceptr buffer, CUdeviceptr lent), *driver_wrap(CUdeviceptr buffer, CUdeviceptr lent);
void library_lose_pinned(size_t size, size_t block_size), library_lose_code(void);

static volatile CUdeviceptr kept;
static void *volatile kept_state;

CASE(dropped) { library_allocate(BYTES); }
CASE(made_by_driver) { driver_allocate(BYTES); }
CASE(program_keeps) { kept = library_allocate(BYTES); }
CASE(program_keeps_state) { kept_state = library_wrap(library_allocate(BYTES), 0); }
CASE(drivers_block_dropped) { driver_wrap(library_allocate(BYTES), 0); }
CASE(pinned_dropped) { library_lose_pinned(BYTES, BLOCK_BYTES); }
CASE(code_dropped) { library_lose_code(); }

CASE(state_dropped) {
    CUdeviceptr lent;
    CHECK(cuMemAlloc_v2(&lent, LENT_BYTES));
    library_wrap(library_allocate(BYTES), lent);
}

#define KEEPS(who, where)                                                                                    \
    void who##_keep_in_##where(CUdeviceptr buffer);                                                          \
    CASE(who##_##where) { who##_keep_in_##where(library_allocate(BYTES) + 256); }
#define BOTH_KEEP(where) KEEPS(library, where) KEEPS(driver, where)

BOTH_KEEP(data)
BOTH_KEEP(thread_data)
BOTH_KEEP(block)
BOTH_KEEP(thread)

CUdeviceptr library_MallocImage(size_t size);
void *library_CreateState(void);
void library_Encode(void *state, size_t size), library_CreateShared(size_t size),
    library_DestroyState(void *state);

CASE(image_dropped) {
    CUdeviceptr image = library_MallocImage(BYTES);
    if (clean) CHECK(cuMemFree_v2(image));
}

CASE(state_gains) {
    void *state = library_CreateState();
    library_Encode(state, BYTES);
    if (clean) library_DestroyState(state);
}

CASE(shared_state) { library_CreateShared(BYTES); }

CASE(states_pile_up) {
    static void *volatile states[40];
    for (int i = 0; i < 40; i++) {
        states[i] = (void *)library_MallocImage(BYTES);
        culeak_mark("frame");
        if (clean) CHECK(cuMemFree_v2((CUdeviceptr)states[i]));
    }
}
