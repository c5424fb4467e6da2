/* untouched SIZE: allocates blocks that it never writes, and prints how many of their middles are resident.
 */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "host.h"

enum { BLOCKS = 200 };

static char *blocks[BLOCKS];

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    size_t size = strtoul(argv[1], NULL, 10), page = getpagesize();
    int resident = 0;
    for (int i = 0; i < BLOCKS; i++) blocks[i] = use(malloc(size));
    for (int i = 0; i < BLOCKS; i++) {
        unsigned char state;
        REQUIRE(mincore((void *)((uintptr_t)(blocks[i] + size / 2) & -page), page, &state) == 0);
        resident += state & 1;
    }
    printf("%d\n", resident);
    return 0;
}
