/* The frame of each program here: `PROGRAM CASE [clean]` runs one case, or its correct twin. */
#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "../cases/check.h"

enum { EXIT_USAGE = 64, EXIT_UNSUPPORTED = 77 };

struct test_case {
    const char *name;
    void (*run)(void);
};

static bool clean;

/* Overwrites dead frames, whose stale pointers would hide a leak. */
NOINLINE static void scrub_stack(void) {
    char dead[64 << 10];
    explicit_bzero(dead, sizeof dead);
}

#define CASE(function)                                                                                       \
    { #function, function }
#define MAIN(...)                                                                                            \
    int main(int argc, char **argv) {                                                                        \
        static const struct test_case cases[] = {__VA_ARGS__};                                               \
        clean = argc > 2;                                                                                    \
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {                                          \
            if (!VARIANT(cases[i].name)) continue;                                                           \
            cases[i].run();                                                                                  \
            scrub_stack();                                                                                   \
            return 0;                                                                                        \
        }                                                                                                    \
        return EXIT_USAGE;                                                                                   \
    }
