// Each connection's state is known only to the kernel, and the server is stopped while they are open.
// run => passes clear entries=5
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

struct connection {
    int fd;
    char buffer[4096];
};

static int welcome(int set) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    struct connection *connection = malloc(sizeof *connection);
    connection->fd = ends[0];
    epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.ptr = connection}});
    return ends[1];
}

int main(void) {
    int set = epoll_create1(0), clients[60];
    for (int i = 0; i < 60; i++) clients[i] = welcome(set);
    for (int i = 0; i < 200; i++) {
        struct epoll_event event;
        if (write(clients[i % 60], "x", 1) != 1 || epoll_wait(set, &event, 1, -1) != 1) return 1;
        struct connection *connection = event.data.ptr;
        if (read(connection->fd, connection->buffer, sizeof connection->buffer) != 1) return 1;
    }
    return 0;
}
