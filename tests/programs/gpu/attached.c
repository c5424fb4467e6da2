/* A server with static cudart, which is warm before it says that it is ready. See tests/attaching.py. */
#include <poll.h>
#include <sys/prctl.h>
#include <time.h>

#include "host/host.h"

int cudaMalloc(void **address, size_t size_bytes);
int cudaFree(void *address);
int cudaMemcpy(void *to, const void *from, size_t size_bytes, int direction);

enum { KEPT_BYTES = 256 << 10, TO_DEVICE = 1, TO_HOST };

#define SUCCEEDS(call)                                                                                       \
    do {                                                                                                     \
        int status = (call);                                                                                 \
        if (status) fprintf(stderr, "%s gave %d\n", #call, status), _exit(70);                               \
    } while (0)

static NOINLINE void serve(long request) {
    void *scratch, *reply;
    SUCCEEDS(cudaMalloc(&scratch, 4 << 20));
    SUCCEEDS(cudaMalloc(&reply, KEPT_BYTES)); /* lost */
#ifndef STANDIN
    long echo = -1;
    SUCCEEDS(cudaMemcpy(reply, &request, sizeof request, TO_DEVICE));
    SUCCEEDS(cudaMemcpy(&echo, reply, sizeof echo, TO_HOST));
    REQUIRE(echo == request);
#endif
    SUCCEEDS(cudaFree(scratch));
}

/* A sandbox counts processor time in steps of 10 ms, which a server that only waits would take too few of. */
static void compute(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 8000000);
}

int main(void) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Under Yama, only an ancestor could attach otherwise. */
    long requests = 0;
    serve(requests++);
    dprintf(STDOUT_FILENO, "ready\n");
    for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 2) == 0; compute())
        serve(requests++);
    REQUIRE(read(STDIN_FILENO, &(char){0}, 1) == 0); /* Nothing else may have ended the wait. */
    printf("served %ld\n", requests);
    return 0;
}
