/* A library that loses 1 MiB at each load: behind a small block, or with MAPPED as a mapping. */
#include <sys/mman.h>

#include "host.h"

static __attribute__((constructor)) void lose(void) {
#ifdef MAPPED
    use(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
#else
    void **holder = malloc(16);
    *holder = malloc((1 << 20) - 16);
    use(holder);
#endif
}
