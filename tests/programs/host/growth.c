/* growth SHAPE CYCLES mark|numbered|nvtx|rhythm|none: one site's memory follows a shape over cycles. */
#include <sys/mman.h>

#ifdef WITH_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)0
#define nvtxRangePop() (void)0
#endif

#include "culeak.h"
#include "host.h"

enum { BLOCK_BYTES = 1024, MAPPING_BYTES = 65536, MOST_BLOCKS = 30000 };

static void *volatile blocks[MOST_BLOCKS];
static int block_count;
static void *volatile vector;

static NOINLINE void *allocate(void) { return use(malloc(BLOCK_BYTES)); }
static NOINLINE void resize_vector(size_t size) { vector = realloc(vector, size); }

static NOINLINE void *map(void) {
    return use(mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void evict(void) {
    free(blocks[--block_count]);
    blocks[block_count] = NULL;
}

static NOINLINE void hold(int count) {
    REQUIRE(count <= MOST_BLOCKS);
    while (block_count < count) blocks[block_count++] = allocate();
    while (block_count > count) evict();
}

/* How many blocks the shape holds after a cycle, counted from 1. */
static int level(int cycle, int cycles) {
    static uint64_t state = 1;
    if (is_case("kept") || is_case("released") || is_case("lingers") || is_case("phase")) return cycle;
    if (is_case("slow-under-noise")) return cycle / 2 + (int)random_below(&state, 20) + 1;
    if (is_case("noise")) return (int)random_below(&state, 20) + 1;
    if (is_case("zigzag")) return 2 * cycle + 4 * (cycle % 2);
    if (is_case("once")) return 1;
    if (is_case("blinking")) return cycle % 2;
    if (is_case("warm-up")) return cycle < 5 ? cycle : 5;
    if (is_case("cache")) return cycle < 40 ? cycle : 40;
    if (is_case("sawtooth")) return (cycle - 1) % 25 + 1;
    if (is_case("load-then-work")) return 10 * (cycle < cycles / 2 ? cycle : cycles / 2);
    return 0;
}

static NOINLINE void serve(int cycle, int cycles) {
    free(use(malloc(100)));
    if (is_case("cache") && cycle > 40) evict();
    hold(level(cycle, cycles));
    if (is_case("lost")) allocate();
    if (is_case("vector")) resize_vector((size_t)cycle * BLOCK_BYTES);
    if (is_case("doubling") && (cycle & (cycle - 1)) == 0) resize_vector((size_t)cycle * 2 * BLOCK_BYTES);
    if (is_case("mapped")) blocks[cycle] = map();
    if (is_case("unmapped")) munmap(map(), MAPPING_BYTES);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 4);
    int cycles = atoi(argv[2]);
    const char *clock = argv[3];
    for (int cycle = 1; cycle <= cycles; cycle++) {
        char name[32];
        snprintf(name, sizeof name, "request%d", cycle);
        nvtxRangePushA("request");
        serve(cycle, cycles);
        nvtxRangePop();
        if (strcmp(clock, "mark") == 0) culeak_mark("request");
        if (strcmp(clock, "numbered") == 0) culeak_mark(name);
        if (strcmp(clock, "rhythm") == 0 && cycle < cycles) usleep(8000);
    }
    if (is_case("released") || is_case("lingers") || is_case("phase")) hold(0);
    if (is_case("lingers")) usleep(150000);
    if (is_case("phase")) usleep(1500000);
    return 0;
}
