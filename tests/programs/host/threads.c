/* A second thread holds 500 bytes, in the way that the case names, and the main thread loses 1000. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#include "host.h"

static sem_t ready;
static __thread void *volatile thread_cache;
static volatile int spinning;

static NOINLINE void forget_buffer(void) { drop(malloc(1000)); }
static NOINLINE void *make_held(void) { return use(malloc(500)); }
static NOINLINE void hold_in_tls(void) { thread_cache = make_held(); }

static NOINLINE void hold_in_register(void) {
    void *held = make_held();
    scrub_stack();
    for (;;) {
        spinning = 1;
        __asm__ volatile("" : "+r"(held));
    }
}

static void *churn(void *unused) {
    for (size_t size = 1;; size = size % 400 + 1) free(use(malloc(size)));
    return unused;
}

static void *keeper(void *unused) {
    pthread_setname_np(pthread_self(), "keeper");
    if (is_case("blocked")) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
    }
    if (is_case("register")) hold_in_register();
    void *volatile held = NULL;
    if (is_case("tls") || is_case("dead-tls"))
        hold_in_tls();
    else
        held = make_held();
    scrub_stack();
    sem_post(&ready);
    if (is_case("dead") || is_case("dead-tls")) {
        if (clean) free(held ? held : thread_cache);
        return unused;
    }
    for (;;)
        if (!is_case("running")) pause();
}

enum { WORKERS = 8, BLOCKS = 5000 };
static void *volatile handed_over[WORKERS][BLOCKS];

static void *produce(void *row) {
    for (int i = 0; i < BLOCKS; i++) ((void **)row)[i] = malloc(24);
    return NULL;
}

/* Other threads than the ones that allocated do the freeing, and lose one block in each row. */
static void *consume(void *row) {
    void **blocks = row;
    drop(blocks[0]);
    for (int i = 1; i < BLOCKS; i++) free(blocks[i]);
    explicit_bzero(row, sizeof handed_over[0]);
    return NULL;
}

static void run_workers(void *(*work)(void *)) {
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, work, (void *)handed_over[i]) == 0);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("hand-over")) {
        run_workers(produce);
        run_workers(consume);
        return 0;
    }
    pthread_t thread;
    sem_init(&ready, 0, 0);
    for (int i = 0; is_case("allocating") && i < 4; i++)
        REQUIRE(pthread_create(&thread, NULL, churn, NULL) == 0);
    REQUIRE(pthread_create(&thread, NULL, keeper, NULL) == 0);
    while (!spinning && sem_trywait(&ready) != 0) usleep(1000);
    if (is_case("dead") || is_case("dead-tls")) pthread_join(thread, NULL);
    forget_buffer();
    return 0;
}
