/* NCCL's handles that arrive after their call. GROUPED, NON_BLOCKING and EARLY in the environment say how. */
#include "gpu.h"
#include "nccl_calls.h"

enum { ROUNDS = 20 };

static void *parent;

static void open_parent(bool lacks_windows) {
    struct nccl_config config = {(int)setting("NON_BLOCKING", 0), lacks_windows, (int)setting("EARLY", 0)};
    CHECK(ncclCommInitRankConfig(&parent, 1, 0, 0, &config));
}

static void begin(void) {
    for (long i = 0; i < setting("GROUPED", 0); i++) CHECK(ncclGroupStart());
}

static void wait_for(void *communicator) {
    int state;
    for (;; standin_nccl_advance()) {
        CHECK(ncclCommGetAsyncError(communicator, &state));
        if (state != NCCL_IN_PROGRESS) return;
    }
}

static void end(void) {
    for (long i = 0; i < setting("GROUPED", 0); i++) ncclGroupEnd();
    if (setting("NON_BLOCKING", 0)) wait_for(parent);
}

static void use_child(void **child) {
    end();
    if (setting("EARLY", 0)) {
        while (!*child) standin_nccl_advance();
        wait_for(*child);
    }
    if (clean) CHECK(ncclCommDestroy(*child));
}

#define CHILD_CASE(name, call)                                                                               \
    BARE_CASE(name) {                                                                                        \
        open_parent(false);                                                                                  \
        for (volatile int i = 0; i < ROUNDS; i++) {                                                          \
            void *child;                                                                                     \
            begin();                                                                                         \
            CHECK(call);                                                                                     \
            use_child(&child);                                                                               \
        }                                                                                                    \
        CHECK(ncclCommDestroy(parent));                                                                      \
    }
CHILD_CASE(split, ncclCommSplit(parent, 0, 0, &child, NULL))
CHILD_CASE(shrink, ncclCommShrink(parent, NULL, 0, &child, NULL, 0))
CHILD_CASE(grow, ncclCommGrow(parent, 2, NULL, -1, &child, NULL))

BARE_CASE(window) {
    open_parent(false);
    for (volatile int i = 0; i < ROUNDS; i++) {
        void *made = &parent; /* Not a handle, though it is there when the call returns. */
        begin();
        CHECK(ncclCommWindowRegister(parent, NULL, 0, &made, 0));
        end();
        if (clean) CHECK(ncclCommWindowDeregister(parent, made));
    }
}

/* Neither call ever fills its slot, which the program then uses for something else. */
BARE_CASE(nothing_arrives) {
    static void *slots[2];
    open_parent(true);
    begin();
    CHECK(ncclCommSplit(parent, NCCL_NO_COLOR, 0, &slots[0], NULL));
    CHECK(ncclCommWindowRegister(parent, NULL, 0, &slots[1], 0));
    end();
    slots[0] = slots[1] = malloc(100);
    wait_for(parent);
    free(slots[0]);
    slots[0] = slots[1] = NULL;
}

/* The program never asks how the split went, and has moved the child by the time that it calls NCCL again. */
BARE_CASE(slot_is_reused) {
    static void *slot;
    open_parent(false);
    CHECK(ncclCommSplit(parent, 0, 0, &slot, NULL));
    while (!slot) standin_nccl_advance();
    void *child = slot;
    slot = malloc(100);
    wait_for(parent);
    CHECK(ncclCommDestroy(child));
    free(slot);
    slot = NULL;
}
