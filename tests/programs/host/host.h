/* Shared by the host programs. Most are run as `PROGRAM CASE [clean]`; the clean twin leaks nothing. */
#ifndef HOST_H
#define HOST_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

#define REQUIRE(condition)                                                                                   \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                          \
            _exit(70);                                                                                       \
        }                                                                                                    \
    } while (0)

static const char *chosen_case = "";
static bool clean;

static inline void read_arguments(int argc, char **argv) {
    if (argc > 1) chosen_case = argv[1];
    clean = strcmp(argv[argc - 1], "clean") == 0;
}

static inline bool is_case(const char *name) { return strcmp(chosen_case, name) == 0; }

/* Keeps the compiler from removing an allocation, or the stores into it. */
static inline void *use(void *block) {
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* The fault: only the clean twin frees the block. */
static inline void drop(void *block) {
    use(block);
    if (clean) free(block);
}

/* Later frames would otherwise inherit old pointers in their unwritten slots. */
static NOINLINE __attribute__((unused)) void scrub_stack(void) {
    char junk[32768];
    explicit_bzero(junk, sizeof junk);
}

/* The same series on every machine. */
static inline uint32_t random_below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33) % limit;
}

#endif
