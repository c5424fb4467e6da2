#include "agent/cuda/launches.h"

#include "agent/cuda/calls.h"

void *launches_bind(void *real) {
    STORE(arch_launches.counter, &ledger->launches);
    for (size_t i = 0; i < ARCH_LAUNCH_STUBS; i++) {
        void *bound = NULL;
        if (__atomic_compare_exchange_n(&arch_launches.targets[i], &bound, real, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            bound == real)
            return (void *)(arch_launch_stubs + i * ARCH_STUB_BYTES);
    }
    return NULL;
}

void launches_reset_in_child(void) { STORE(arch_launches.counter, &ledger->launches); }

/* A count lost between threads does not matter, here or in the stubs. */
int on_launch(struct hooked *hooked) {
    __atomic_store_n(&ledger->launches, __atomic_load_n(&ledger->launches, __ATOMIC_RELAXED) + 1,
                     __ATOMIC_RELAXED);
    return hooked_forward(hooked);
}
