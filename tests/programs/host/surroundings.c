/* Prints what a program can see of its signals, descriptors and terminal. */
#include <fcntl.h>
#include <signal.h>

#include "host.h"

int main(void) {
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        REQUIRE(sigaction(number, NULL, &action) == 0);
        if (action.sa_handler == SIG_IGN)
            printf("ignored %d\n", number);
        else if (action.sa_handler != SIG_DFL)
            printf("handled %d\n", number);
        if (sigismember(&blocked, number)) printf("blocked %d\n", number);
    }
    for (int file = 0; file < 1024; file++)
        if (fcntl(file, F_GETFD) != -1) printf("%s %d\n", isatty(file) ? "terminal" : "open", file);
    if (tcgetpgrp(STDIN_FILENO) == getpgrp()) puts("foreground");
    return 0;
}
