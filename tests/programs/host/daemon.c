/* daemon daemon|double-fork ORDERS ANSWERS: leaves a daemon behind. When a byte arrives on the first
 * descriptor, the daemon allocates, starts a program and answers on the second. */
#include <fcntl.h>
#include <sys/wait.h>

#include "host.h"

static NOINLINE void lose_in_daemon(void) { use(malloc(333)); }

static void detach_by_hand(void) {
    if (fork() != 0) exit(0);
    REQUIRE(setsid() > 0);
    if (fork() != 0) _exit(0);
    int null = open("/dev/null", O_RDWR);
    for (int stream = 0; stream < 3; stream++) dup2(null, stream);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 4);
    if (is_case("daemon")) {
        char folder[2];
        REQUIRE(daemon(false, false) == 0 && getsid(0) == getpid() && getcwd(folder, sizeof folder));
    } else {
        detach_by_hand();
    }
    lose_in_daemon();
    scrub_stack();
    char order;
    if (read(atoi(argv[2]), &order, 1) != 1) return 1;
    for (int i = 0; i < 1000; i++) free(use(malloc(i)));
    REQUIRE(system("true") == 0);
    return dprintf(atoi(argv[3]), "done\n") < 0;
}
