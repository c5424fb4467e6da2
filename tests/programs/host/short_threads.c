/* short_threads CASE [clean]: a thread for each request, which is never joined or whose result is lost. */
#include <pthread.h>

#include "culeak.h"
#include "host.h"

/* At -O2 these are tail calls, which leave no frame of the program's. */
static void *return_block(void *unused) { return malloc(777); }
static void *return_copy(void *text) { return strdup(text); }
static void *return_nothing(void *unused) { return NULL; }

static NOINLINE void serve(void) {
    pthread_t thread;
    void *result;
    void *(*work)(void *) = is_case("malloc")   ? return_block
                            : is_case("strdup") ? return_copy
                                                : return_nothing;
    REQUIRE(pthread_create(&thread, NULL, work, "a result") == 0);
    if (is_case("unjoined") && !clean) return;
    REQUIRE(pthread_join(thread, &result) == 0);
    drop(result);
}

static pthread_barrier_t all_started;

static void *wait_for_all(void *unused) {
    pthread_barrier_wait(&all_started);
    return NULL;
}

/* No leak: a pool that starts its threads at a steady pace, and joins them all. */
static NOINLINE void run_pool(bool marks) {
    enum { THREADS = 16 };
    pthread_t threads[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, marks ? 8 << 20 : 256 << 10); /* libc keeps all the small ones. */
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (volatile int i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&threads[i], &attributes, wait_for_all, NULL) == 0);
        marks ? culeak_mark("thread") : (void)usleep(30000);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("pool") || is_case("marked-pool")) return run_pool(is_case("marked-pool")), 0;
    for (int i = 0; i < 20; i++) {
        serve();
        culeak_mark("request");
    }
    return 0;
}
