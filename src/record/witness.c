#include "record/witness.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A service manager signals the processes of a job one after another. */
enum { STRAGGLER_NS = 2000000, PATIENCE_MS = 2000 };

/* Or `pkill culeak` would look like a signal to the group. */
static void drop_name(void) {
    char text[4096];
    size_t length = 0;
    int fd = open("/proc/self/cmdline", O_RDONLY);
    for (ssize_t count; (count = read(fd, text, sizeof text)) > 0;) length += (size_t)count;
    memset(program_invocation_name, 0, length);
    prctl(PR_SET_NAME, "signal-witness");
}

/* Or a pipe would stay open that the program has closed. */
static void close_all_but(int kept) {
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = atoi(entry->d_name);
        if (*entry->d_name != '.' && fd != kept && fd != dirfd(folder)) close(fd);
    }
}

static _Noreturn void answer(int socket) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    drop_name();
    close_all_but(socket);
    for (char number; read(socket, &number, 1) == 1;) {
        sigemptyset(&signals);
        sigaddset(&signals, number);
        bool has_it = sigtimedwait(&signals, NULL, &(struct timespec){0, STRAGGLER_NS}) == number;
        if (write(socket, &has_it, 1) != 1) break;
    }
    _exit(0);
}

struct witness witness_start(void) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return (struct witness){0};
    int pid = fork();
    if (pid == 0) answer(ends[1]);
    close(ends[1]);
    if (pid < 0) close(ends[0]);
    return pid < 0 ? (struct witness){0} : (struct witness){pid, ends[0]};
}

bool witness_got(struct witness *witness, int number) {
    bool has_it = false;
    if (witness->pid && (send(witness->socket, &(char){(char)number}, 1, MSG_NOSIGNAL) != 1 ||
                         poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, PATIENCE_MS) != 1 ||
                         read(witness->socket, &has_it, 1) != 1))
        witness_end(witness);
    return has_it;
}

void witness_end(struct witness *witness) {
    if (!witness->pid) return;
    close(witness->socket);
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    *witness = (struct witness){0};
}
