/* Shared by the cases: stop on a failed CUDA call, and pick a variant by name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A short run is over before NVML has a figure for it. Call this before CUDA is shut down. */
static inline int linger(int status) {
    if (getenv("LINGER")) sleep(3);
    return status;
}

#define CHECK(call)                                                                                          \
    do {                                                                                                     \
        int status_ = (int)(call);                                                                           \
        if (status_ != 0) {                                                                                  \
            fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, status_);                      \
            exit(70);                                                                                        \
        }                                                                                                    \
    } while (0)

#define NOINLINE __attribute__((noinline))
#define VARIANT(name) (argc > 1 && strcmp(argv[1], name) == 0)
