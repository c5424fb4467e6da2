/* The other side of platform.c's calls. */
#include <stddef.h>

void call_back(void (*function)(void)) {
    volatile char space[200] = {0};
    function();
    space[1] = space[0];
}

int curandCreatePoissonDistribution(double lambda, void **handle) {
    *handle = (void *)0x12340;
    return lambda != 2.5;
}

int cufftXtMakePlanMany(int plan, long a, long b, long c, long d, long e, long f, long g, long h, long i,
                        long j, long k, long l, long m) {
    const long given[] = {plan, a, b, c, d, e, f, g, h, i, j, k, l, m};
    for (size_t at = 0; at < sizeof given / sizeof *given; at++)
        if (given[at] != (long)at) return 1;
    return 0;
}
