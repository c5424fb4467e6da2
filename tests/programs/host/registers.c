/* registers CASE: loses one thing, and ends by a fault straight after the agent has handled its address. */
#include <sys/mman.h>

#include "culeak.h"
#include "host.h"
#include "trap.h"

static char pool[64];
static void *volatile last;

static NOINLINE void lose_small(void) { last = malloc(100); }
static NOINLINE void lose_large(void) { last = malloc(100000); }
static NOINLINE void lose_moved(void) { last = realloc(use(malloc(10)), 3000); }

static NOINLINE void lose_mapping(void) {
    last = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static NOINLINE void lose_piece(void) { culeak_pool_alloc(pool + 32, 16); }

static NOINLINE void lose_before_snapshot(void) {
    lose_small();
    last = NULL;
    scrub_stack();
    REQUIRE(culeak_snapshot("/dev/null") == 0);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    void (*lose)(void) = is_case("small")     ? lose_small
                         : is_case("large")   ? lose_large
                         : is_case("moved")   ? lose_moved
                         : is_case("mapping") ? lose_mapping
                         : is_case("piece")   ? lose_piece
                                              : lose_before_snapshot;
    lose();
    last = NULL;
    trap_at_once();
}
