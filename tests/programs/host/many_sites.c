/* many_sites COUNT [TIMES]: loses a block from each of COUNT stacks, TIMES in a row. Stack N's have N + 1
 * bytes. */
#include "host.h"

enum { DEPTH = 14 };

static void descend(int number, int depth);

static NOINLINE void take_left(int number, int depth) {
    descend(number, depth + 1);
    __asm__ volatile("# left");
}

static NOINLINE void take_right(int number, int depth) {
    descend(number, depth + 1);
    __asm__ volatile("# right");
}

static NOINLINE void descend(int number, int depth) {
    if (depth == DEPTH)
        drop(calloc(1, (size_t)number + 1));
    else if (number >> depth & 1)
        take_right(number, depth);
    else
        take_left(number, depth);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    int times = argc > 2 ? atoi(argv[2]) : 1;
    for (int turn = 0; turn < atoi(chosen_case) * times; turn++) descend(turn / times, 0);
    scrub_stack();
    return 0;
}
