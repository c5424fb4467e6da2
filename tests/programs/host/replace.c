/* replace CASE CYCLES mark|time LINES: one buffer is replaced in each cycle, from one of so many lines.
 * Some samples catch it on the way, when it is held twice ("copy") or not at all (the other cases). */
#include "culeak.h"
#include "host.h"

static uint64_t seed;
static void *volatile buffer;
static bool is_marked;

static void pass(int microseconds) {
    if (is_marked)
        culeak_mark("request");
    else
        usleep(microseconds);
}

static NOINLINE void *allocate(size_t size, int lines) {
    void *volatile block;
    switch (random_below(&seed, lines)) {
    case 0:
        block = malloc(size);
        __asm__ volatile("# 0");
        break;
    case 1:
        block = malloc(size);
        __asm__ volatile("# 1");
        break;
    default:
        block = malloc(size);
        __asm__ volatile("# 2");
        break;
    }
    return block;
}

static size_t size_in(size_t cycle, size_t cycles) {
    if (is_case("any-size")) return 5000 + random_below(&seed, 60000);
    if (is_case("capped") && cycle > cycles / 3) cycle = cycles / 3;
    return 4096 + cycle * 1024;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 5);
    size_t cycles = seed = atoi(argv[2]);
    is_marked = strcmp(argv[3], "mark") == 0;
    int lines = atoi(argv[4]);
    for (size_t cycle = 1; cycle <= cycles; cycle++) {
        bool is_copied = is_case("copy"), is_caught = random_below(&seed, 8) == 0;
        /* A sampler can fall in step with the program for a while. */
        for (int i = 0; is_case("in-step") && cycle == cycles * 4 / 5 && i < 7; i++) {
            free(buffer);
            buffer = NULL;
            pass(5000);
        }
        if (!is_copied) free(buffer);
        if (!is_copied && is_caught) pass(5000);
        void *next = allocate(size_in(cycle, cycles), lines);
        if (is_copied && is_caught) pass(5000);
        if (is_copied) free(buffer);
        buffer = next;
        if (is_case("temporary")) {
            free(buffer);
            buffer = NULL;
        }
        pass(9500);
    }
    return 0;
}
