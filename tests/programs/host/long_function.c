/* long_function SEED: one function with thousands of calls, whose unwind rules differ from call to call. Each
 * pass makes a few more of them, so their rules are first needed out of order. */
#include "host.h"

static uint64_t state;
static uint32_t one_in;

static NOINLINE void allocate(int first, ...) { free(use(malloc(8))); }

static NOINLINE bool is_wanted(void) { return random_below(&state, one_in) == 0; }

/* The arguments that don't fit in registers are pushed. */
#define FOUR                                                                                                 \
    if (is_wanted()) allocate(1);                                                                            \
    if (is_wanted()) allocate(1, 2, 3, 4, 5, 6, 7);                                                          \
    if (is_wanted()) allocate(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);                                            \
    if (is_wanted()) allocate(1, 2, 3, 4, 5, 6, 7, 8, 9);
#define EIGHT_TIMES(calls) calls calls calls calls calls calls calls calls

// NOLINTNEXTLINE(readability-function-size): its size is the point.
static NOINLINE void make_calls(void) { EIGHT_TIMES(EIGHT_TIMES(EIGHT_TIMES(FOUR))) }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    state = (uint64_t)atoi(chosen_case);
    for (one_in = 256; one_in; one_in /= 2) make_calls();
    return 0;
}
