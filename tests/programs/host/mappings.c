/* Maps 16 units of 64 KiB, changes the mapping as the case says, and keeps what is left. */
#include <sys/mman.h>

#include "host.h"

static const size_t unit = 65536;
char *volatile kept, *volatile kept_end;

static NOINLINE void change_mapping(void) {
    int file = -1;
    if (is_case("file")) {
        file = fileno(tmpfile());
        REQUIRE(ftruncate(file, (off_t)(16 * unit)) == 0);
    }
    kept =
        mmap(NULL, 16 * unit, PROT_READ | PROT_WRITE, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
    REQUIRE(kept != MAP_FAILED);
    if (is_case("unmap")) REQUIRE(munmap(kept, 16 * unit) == 0);
    if (is_case("failed-unmap")) REQUIRE(munmap(kept + 1, unit) == -1);
    if (is_case("trim")) REQUIRE(munmap(kept + 12 * unit, 4 * unit) == 0);
    if (is_case("hole")) {
        REQUIRE(munmap(kept + 4 * unit, 2 * unit) == 0);
        kept_end = kept + 6 * unit;
    }
    if (is_case("grow")) kept = mremap(kept, 16 * unit, 64 * unit, MREMAP_MAYMOVE);
    if (is_case("shrink")) kept = mremap(kept, 16 * unit, 3 * unit, 0);
    if (is_case("replace"))
        kept = mmap(kept, 16 * unit, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    REQUIRE(kept != MAP_FAILED);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    change_mapping();
    return 0;
}
