/* scale blocks|sites|threads N: holds N of them at exit.
 * scale snapshot N LISTS: links N blocks in random order, and prints how long a snapshot stops a thread. */
#include <culeak.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK_BYTES = 48, BLOCKS_PER_THREAD = 1000, PATH_BITS = 24 };

struct node {
    struct node *next;
};

static struct node *_Atomic head;
struct node **heads;
static pthread_barrier_t all_started;
static atomic_bool is_done;

static void keep(struct node *node) { node->next = atomic_exchange(&head, node); }

static int descend(long path, int bits);
static __attribute__((noipa)) int left(long path, int bits) { return descend(path, bits) + 1; }
static __attribute__((noipa)) int right(long path, int bits) { return descend(path, bits) + 2; }

/* Each path is another stack. */
static int descend(long path, int bits) {
    if (bits) return (path >> (bits - 1) & 1 ? left : right)(path, bits - 1);
    keep(malloc(BLOCK_BYTES));
    return 0;
}

static void *work(void *unused) {
    for (int i = 0; i < BLOCKS_PER_THREAD; i++) keep(malloc(BLOCK_BYTES));
    pthread_barrier_wait(&all_started);
    for (;;) pause();
}

static void start_threads(long count) {
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    pthread_t thread;
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, work, NULL) != 0) exit(1);
    pthread_barrier_wait(&all_started);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *watch(void *unused) {
    double last = now(), longest = 0;
    pthread_barrier_wait(&all_started);
    for (bool is_last = false; !is_last;) {
        is_last = is_done;
        usleep(1000);
        double time = now();
        if (time - last > longest) longest = time - last;
        last = time;
    }
    printf("%.3f s stopped\n", longest);
    return NULL;
}

static int time_snapshot(long count, long lists) {
    struct node **nodes = calloc((size_t)count, sizeof(struct node *));
    for (long i = 0; i < count; i++) {
        long other = lrand48() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = malloc(BLOCK_BYTES);
    }
    for (long i = 0; i < count; i++) nodes[i]->next = i + lists < count ? nodes[i + lists] : NULL;
    heads = realloc((void *)nodes, (size_t)lists * sizeof(struct node *));
    pthread_t watcher;
    pthread_barrier_init(&all_started, NULL, 2);
    pthread_create(&watcher, NULL, watch, NULL);
    pthread_barrier_wait(&all_started);
    int status = culeak_snapshot("snapshot.db");
    is_done = true;
    pthread_join(watcher, NULL);
    return status != 0;
}

int main(int argc, char **argv) {
    long count = argc >= 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1)
        return fputs("usage: scale blocks|sites|threads N, or scale snapshot N LISTS\n", stderr), 2;
    if (argc > 3) return time_snapshot(count, strtol(argv[3], NULL, 10));
    if (strcmp(argv[1], "threads") == 0)
        start_threads(count);
    else if (strcmp(argv[1], "sites") == 0)
        for (long i = 0; i < count; i++) descend(i, PATH_BITS);
    else
        for (long i = 0; i < count; i++) keep(malloc(BLOCK_BYTES));
    return 0;
}
