#include "agent/cuda/launches.h"

#include "agent/cuda/calls.h"
#include "agent/cuda/idle_contexts.h"
#include "agent/cuda/kernel_memory.h"
#include "agent/cuda/requests.h"

/* A count lost between threads does not matter. */
void launches_count(void) {
    __atomic_store_n(&ledger->launches, __atomic_load_n(&ledger->launches, __ATOMIC_RELAXED) + 1,
                     __ATOMIC_RELAXED);
    if (UNLIKELY(LOAD(idle_contexts_count))) idle_contexts_note_launch();
}

ALWAYS_INLINE void begin(void) {
    launches_count();
    requests_purpose.is_launch = true;
}

ALWAYS_INLINE void end(uintptr_t kernel) {
    requests_purpose.is_launch = false;
    if (UNLIKELY(requests_purpose.largest_bytes)) kernel_memory_after_launch(kernel);
}

int on_launch(struct hooked *hooked) {
    begin();
    int status = hooked_forward(hooked);
    end(hooked_handle(hooked));
    return status;
}

/* cuLaunchKernel has the most arguments. Passing too many to the others is harmless. */
#define WORDS(word) word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k
typedef int launch_function(WORDS(uintptr_t));

#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
enum { SLOT_COUNT = 16 };

static struct {
    launch_function *real;
    bool kernel_is_second;
} bound[SLOT_COUNT];

#define X(slot)                                                                                              \
    static int launch_##slot(WORDS(uintptr_t)) {                                                             \
        begin();                                                                                             \
        int status = bound[slot].real(WORDS());                                                              \
        end(bound[slot].kernel_is_second ? b : a);                                                           \
        return status;                                                                                       \
    }
EACH_SLOT(X)
#undef X

void *launches_bind(void *real, int kernel_argument) {
#define X(slot) launch_##slot,
    static launch_function *const functions[SLOT_COUNT] = {EACH_SLOT(X)};
#undef X
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        launch_function *taken = NULL;
        if (!__atomic_compare_exchange_n(&bound[i].real, &taken, real, false, __ATOMIC_ACQ_REL,
                                         __ATOMIC_ACQUIRE) &&
            taken != real)
            continue;
        STORE(bound[i].kernel_is_second, kernel_argument == 1);
        return functions[i];
    }
    return NULL;
}
