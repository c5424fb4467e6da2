#if __has_include(<cufftw.h>) /* The linter reads this file on machines without the library too. */
#include <cufftw.h>

#include "twins.h"

enum { POINTS = 1024 };

/* The sum of the samples shows that all thirteen arguments arrived. */
NOINLINE static void plan(void) {
    static fftwf_complex data[2][POINTS];
    for (int i = 0; i < POINTS; i++) data[1][i][0] = 1;
    fftwf_plan made = fftwf_plan_many_dft(1, (int[]){POINTS}, 2, *data, NULL, 1, POINTS, *data, NULL, 1,
                                          POINTS, FFTW_FORWARD, FFTW_ESTIMATE);
    CHECK(!made);
    fftwf_execute(made);
    CHECK(data[1][0][0] != POINTS);
    if (clean) fftwf_destroy_plan(made);
}

NOINLINE static void array(void) {
    void *block = fftw_malloc(4000);
    CHECK(!block);
    if (clean) fftw_free(block);
}

MAIN(CASE(plan), CASE(array))
#endif
