/* fills_cgroup USAGE_FILE STEPS AWAITED [kill]: keeps 512 KiB at each step, and writes the sum, with 1 GiB of
 * cached files, where a kernel would. It then waits for a file to appear, and may end its whole process
 * group. */
#include <culeak.h>
#include <signal.h>

#include "host.h"

enum { STEP_BYTES = 512 << 10 };

static void *kept[1000];

static NOINLINE void keep(int step) { kept[step] = memset(use(malloc(STEP_BYTES)), 1, STEP_BYTES); }
static NOINLINE void lose(void) { use(malloc(300)); }

int main(int argc, char **argv) {
    lose();
    scrub_stack();
    for (int step = 0; step < atoi(argv[2]); step++) {
        keep(step);
        use(kept);
        FILE *usage = fopen("usage.new", "w");
        fprintf(usage, "%ld\n", (1L << 30) + (step + 1L) * STEP_BYTES);
        REQUIRE(fclose(usage) == 0 && rename("usage.new", argv[1]) == 0);
        culeak_mark("step");
        usleep(20000);
    }
    for (int tries = 0; access(argv[3], F_OK) != 0; tries++) REQUIRE(tries < 6000 && usleep(10000) == 0);
    if (argc > 4) kill(0, SIGKILL);
    return 0;
}
