/* graph acyclic|cyclic SEED: exits with a random graph on the heap.
 * Which block leads a lost cycle depends on addresses, so a cyclic graph's blocks are all one size.
 * Interior pointers are odd, which no tool takes for a known idiom. */
#include "host.h"

enum { NODES = 600, EDGES = 660, ROOTS = 50, SLOTS = 4 };

static char *volatile nodes[NODES];
char *volatile roots[ROOTS];
static uint64_t state;

static char *pointer_to(uint32_t node) {
    bool interior = random_below(&state, 4) == 0;
    return nodes[node] + (interior ? 1 + 2 * random_below(&state, 16) : 0);
}

static NOINLINE void build(bool cyclic) {
    /* The stride makes edges run both up and down the heap. */
    for (int i = 0; i < NODES; i++)
        nodes[i * 7 % NODES] = calloc(1, cyclic ? 40 : SLOTS * sizeof(char *) + random_below(&state, 300));
    for (int i = 0; i < EDGES; i++) {
        uint32_t from = random_below(&state, NODES);
        /* Short edges make many small cycles. */
        uint32_t to =
            cyclic ? (from + NODES - 4 + random_below(&state, 9)) % NODES : random_below(&state, NODES);
        if (cyclic || from < to) ((char **)nodes[from])[random_below(&state, SLOTS)] = pointer_to(to);
    }
    for (int i = 0; i < ROOTS; i++) roots[i] = pointer_to(random_below(&state, NODES));
    for (int i = 0; i < NODES; i++) nodes[i] = NULL;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    state = atoi(argv[argc - 1]);
    build(is_case("cyclic"));
    scrub_stack();
    return 0;
}
