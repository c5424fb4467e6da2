/* recursion direct|mutual DEPTH: loses a block under that many recursive frames. */
#include "host.h"

static volatile int depth;

static NOINLINE void lose(void) { use(malloc(8)); }

static NOINLINE void descend(void) {
    (--depth ? descend : lose)();
    depth++;
}

static void pong(void);

static NOINLINE void ping(void) {
    (--depth ? pong : lose)();
    depth++;
}

static NOINLINE void pong(void) {
    (--depth ? ping : lose)();
    depth++;
}

static NOINLINE void start(void) { (is_case("direct") ? descend : pong)(); }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 3);
    depth = atoi(argv[2]);
    start();
    return 0;
}
