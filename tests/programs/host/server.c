/* Prints its pid, then answers each byte of input: `k` keeps 1000 bytes, `l` loses 300, `q` quits.
 * The case `trap` also prints the number of each signal that arrives. */
#include <signal.h>

#include "host.h"

static void *volatile cache[1000];
static int cached;

static NOINLINE void keep_entry(void) { cache[cached++] = malloc(1000); }
static NOINLINE void lose_entry(void) { use(malloc(300)); }

static void print_signal(int number) {
    char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};
    if (write(STDOUT_FILENO, line, sizeof line) < 0) _exit(70);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    const int trapped[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGTERM};
    for (size_t i = 0; is_case("trap") && i < sizeof trapped / sizeof *trapped; i++)
        signal(trapped[i], print_signal);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (;;) {
        char request;
        REQUIRE(read(STDIN_FILENO, &request, 1) == 1);
        if (request == 'q') return 0;
        if (request == 'k') keep_entry();
        if (request == 'l') lose_entry();
        scrub_stack();
        if (request == '\n') REQUIRE(write(STDOUT_FILENO, "ok\n", 3) == 3);
    }
}
