/* changes CASE N: a program whose memory differs with N, for diffs. FIRST_LINE moves its last function. */
#include "culeak.h"
#include "host.h"

#ifndef FIRST_LINE
#define FIRST_LINE 1000
#endif

static void *volatile kept, *volatile pile[64];

/* One function frees a large buffer between two snapshots, and keeps or loses a smaller one. */
static NOINLINE void swap_buffers(bool loses) {
    kept = malloc(9000);
    REQUIRE(culeak_snapshot("before.db") == 0);
    free(kept);
    kept = malloc(500);
    if (loses) kept = NULL;
    scrub_stack();
    REQUIRE(culeak_snapshot("after.db") == 0);
}

static NOINLINE void keep_or_lose(bool loses) {
    kept = malloc(700);
    if (loses) kept = NULL;
}

static NOINLINE void lose_list(int length) {
    void **head = calloc(1, sizeof *head);
    for (volatile int i = 0; i < length; i++) {
        void **node = malloc(1000);
        *node = *head;
        *head = node;
    }
    use(head);
}

static NOINLINE void pile_up(bool frees_late, bool keeps) {
    for (volatile int i = 0; i < 40; i++) {
        pile[i] = malloc(1000);
        if (!frees_late) free(pile[i]), pile[i] = NULL;
        culeak_mark("request");
    }
    for (int i = 0; i < 40 && !keeps; i++) free(pile[i]), pile[i] = NULL;
}

static void lose_three(size_t extra_bytes);

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 3);
    int number = atoi(argv[2]);
    if (is_case("swap")) swap_buffers(number);
    if (is_case("drop")) keep_or_lose(number);
    if (is_case("list")) lose_list(number);
    if (is_case("pile")) pile_up(number, number == 2);
    if (is_case("three")) lose_three((size_t)number);
    scrub_stack();
    return 0;
}

#line FIRST_LINE
static NOINLINE void lose_three(size_t extra_bytes) {
    use(malloc(1000));
    use(malloc(3000 + extra_bytes));
    use(malloc(2000));
}
