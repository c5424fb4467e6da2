/* barely_touched SIZE: blocks that begin with old data, and whose other pages were never touched. Prints how
 * many KiB the resident size grew by. */
#include <sys/prctl.h>

#include "host.h"

enum { BLOCKS = 2000 };

static char *blocks[BLOCKS];

static long resident_kib(void) {
    long pages = 0;
    FILE *sizes = fopen("/proc/self/statm", "r");
    REQUIRE(fscanf(sizes, "%*d %ld", &pages) == 1);
    fclose(sizes);
    return pages * getpagesize() / 1024;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size_t size = strtoul(argv[1], NULL, 10);
    long before_kib = resident_kib();
    for (int i = 0; i < BLOCKS; i++) blocks[i] = use(malloc(size));
    for (int i = 0; i < BLOCKS; i += 2) free(blocks[i]);
    for (int i = 0; i < BLOCKS; i += 2) blocks[i] = use(malloc(size));
    printf("%ld\n", resident_kib() - before_kib);
    return 0;
}
