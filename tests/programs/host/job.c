/* A parent, a worker that has ended and one that runs on, which prints its pid. Each worker loses a block.
 * A line of input makes the running one lose another, and the end of input ends all. */
#include <sys/wait.h>

#include "host.h"

static NOINLINE void lose_early(void) { use(malloc(111)); }
static NOINLINE void lose_in_worker(void) { use(malloc(200000)); }

int main(void) {
    if (fork() == 0) lose_early(), scrub_stack(), exit(0);
    wait(NULL);
    if (fork() != 0) return wait(NULL) < 0;
    char letter;
    do {
        lose_in_worker();
        scrub_stack();
        dprintf(STDOUT_FILENO, "%d\n", getpid());
    } while (read(STDIN_FILENO, &letter, 1) == 1);
    return 0;
}
