/* Ten blocks of 1000 bytes that the program frees itself, and ten of 100 that only an exit handler frees. */
#include <sys/wait.h>

#include "host.h"

enum { COUNT = 10 };
static void *finished[COUNT], *kept[COUNT];

static void free_kept(void) {
    for (int i = 0; i < COUNT; i++) free(kept[i]);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    for (volatile int i = 0; i < COUNT; i++) {
        finished[i] = use(malloc(1000));
        kept[i] = use(malloc(100));
    }
    for (int i = 0; i < COUNT; i++) free(finished[i]);
    atexit(free_kept);
    if (is_case("exit")) exit(0);
    if (is_case("_exit")) _exit(0);
    if (is_case("fork") && fork() > 0) wait(NULL);
    return 0;
}
