/* Successive versions of one program, for baselines: -DMOVED shifts its lines, and the others add a leak. */
#include <stdlib.h>

static void *volatile sink;

#ifdef MOVED
#line 100
#endif
static __attribute__((noinline)) void old_leak(void) {
    sink = malloc(100);
#ifdef SAME_FUNCTION
    sink = malloc(200);
#endif
}

#ifdef NEW_FUNCTION
static __attribute__((noinline)) void new_leak(void) { sink = malloc(200); }
#endif

int main(void) {
    old_leak();
#ifdef NEW_FUNCTION
    new_leak();
#endif
    sink = NULL;
    return 0;
}
