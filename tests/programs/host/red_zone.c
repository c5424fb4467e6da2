/* red_zone CASE: ends by a fault while the only pointer to a block lies just below the stack pointer. */
#include "host.h"

/* Complemented, so that it is no pointer. */
static volatile uintptr_t hidden;

static NOINLINE void make_block(void) { hidden = ~(uintptr_t)malloc(100); }

/* Leaves the pointer in memory and in no register. */
#define REVEAL_IN(slot)                                                                                      \
    do {                                                                                                     \
        uintptr_t word = ~hidden;                                                                            \
        (slot) = word;                                                                                       \
        __asm__ volatile(ZERO_IT : "+r"(word) : : "memory");                                                 \
    } while (0)

#ifdef __x86_64__
#define ZERO_IT "xor %0,%0"
#else
#define ZERO_IT "mov %0,xzr"
#endif

static NOINLINE void litter(void) {
    __attribute__((unused)) volatile uintptr_t local;
    REVEAL_IN(local);
}

static void (*volatile litter_by_pointer)(void) = litter;

static NOINLINE void fault_after_call(void) {
    litter();
    __builtin_trap();
}

static NOINLINE void fault_after_indirect_call(void) {
    litter_by_pointer();
    __builtin_trap();
}

static NOINLINE void fault_in_leaf(void) {
    __attribute__((unused)) volatile uintptr_t local;
    REVEAL_IN(local);
    __builtin_trap();
}

/* In either order, the label's address lies where a call would have left its return address. */
static NOINLINE void fault_in_leaf_with_label(void) {
    __attribute__((unused)) volatile uintptr_t before, local, after;
    before = after = (uintptr_t) && fault;
    REVEAL_IN(local);
fault:
    __builtin_trap();
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    void (*volatile fault)(void) = is_case("after-call")            ? fault_after_call
                                   : is_case("after-indirect-call") ? fault_after_indirect_call
                                   : is_case("leaf")                ? fault_in_leaf
                                                                    : fault_in_leaf_with_label;
    make_block();
    scrub_stack();
    fault();
}
