#if __has_include(<npp.h>) /* The linter reads this file on machines without the library too. */
#include <npp.h>

#include "twins.h"

/* The first image is the program's first use of CUDA. */
NOINLINE static void images(void) {
    for (volatile int i = 0; i < 50; i++) {
        int step;
        Npp8u *image = nppiMalloc_8u_C3(1920, 1080, &step);
        CHECK(!image);
        if (clean && i % 2) nppiFree(image);
        if (clean && i % 2 == 0) CHECK(cudaFree(image));
    }
}

NOINLINE static void samples(void) {
    Npp32f *signal = nppsMalloc_32f(1000);
    CHECK(!signal);
    if (clean) nppsFree(signal);
}

MAIN(CASE(images), CASE(samples))
#endif
