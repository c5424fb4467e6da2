// A server on loopback forks for each connection. Its parent is the client, and stops it with SIGTERM.
// run => passes clear entries=5
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t stopping;

static void stop(int number) { stopping = number; }

static void shout(int connection) {
    FILE *in = fdopen(connection, "r");
    if (!in) err(1, "fdopen");
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, in) > 0) {
        for (char *c = line; *c; c++) *c = toupper(*c);
        dprintf(connection, "%s", line);
    }
    free(line);
    fclose(in);
}

static void serve(int listener) {
    sigset_t term, usual;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigprocmask(SIG_BLOCK, &term, &usual);
    signal(SIGTERM, stop);
    while (!stopping) {
        fd_set ready;
        FD_ZERO(&ready);
        FD_SET(listener, &ready);
        if (pselect(listener + 1, &ready, NULL, NULL, NULL, &usual) < 1) continue;
        int connection = accept(listener, NULL, NULL);
        if (connection < 0) continue;
        if (fork() == 0) {
            shout(connection);
            _exit(0);
        }
        close(connection);
        while (waitpid(-1, NULL, WNOHANG) > 0) continue;
    }
    while (wait(NULL) > 0) continue;
}

static int ask(const struct sockaddr_in *address) {
    char answer[8] = "";
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connection < 0) return 0;
    if (connect(connection, (const struct sockaddr *)address, sizeof *address) == 0) {
        dprintf(connection, "hello\n");
        recv(connection, answer, 6, MSG_WAITALL);
    }
    close(connection);
    return strcmp(answer, "HELLO\n") == 0;
}

int main(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), answered = 0, status;
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 16) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        err(1, "listen");
    pid_t server = fork();
    if (server < 0) err(1, "fork");
    if (server == 0) {
        serve(listener);
        return 0;
    }
    close(listener);
    for (int i = 0; i < 20; i++) answered += ask(&address);
    kill(server, SIGTERM);
    waitpid(server, &status, 0);
    return answered != 20 || status != 0;
}
