/* Loses 1000 bytes, keeps 500, and ends in the way that the case names. */
#include <pthread.h>
#include <signal.h>

#include "host.h"

void *volatile kept;

static NOINLINE void forget_buffer(void) { drop(malloc(1000)); }
static NOINLINE void keep_buffer(void) { kept = malloc(500); }
static NOINLINE void *make_local(void) { return use(malloc(250)); }

static void free_kept(void) { free(kept); }

static __attribute__((destructor)) void free_in_destructor(void) {
    if (is_case("destructor")) free_kept();
}

static void exit_from_handler(int number) { _exit(number); }

static void raise_again(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

static void *exit_from_thread(void *unused) {
    (void)unused;
    exit(3);
}

static NOINLINE int overflow(int depth) {
    volatile char frame[4096] = {1};
    return depth < 0 ? 0 : overflow(depth + 1) + frame[depth % 4096];
}

static NOINLINE void exit_with_live_frame(void) {
    void *volatile local = make_local();
    if (is_case("live-frame-exit")) exit(local == NULL);
    _exit(local == NULL);
}

/* Leaves copies of the pointer all over the stack that the exit handlers will use. */
static NOINLINE void litter_dead_frame(void) {
    void *volatile copies[2048];
    copies[0] = make_local();
    for (int i = 1; i < 2048; i++) copies[i] = copies[0];
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    forget_buffer();
    keep_buffer();
    scrub_stack();

    if (is_case("exit")) exit(3);
    if (is_case("_exit")) _exit(3);
    if (is_case("_Exit")) _Exit(3);
    if (is_case("quick_exit")) quick_exit(3);
    if (is_case("pthread_exit")) pthread_exit(NULL);
    if (is_case("exit-in-thread")) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, exit_from_thread, NULL) == 0);
        pthread_join(thread, NULL);
    }
    if (is_case("abort")) abort();
    if (is_case("segv")) *(volatile int *)use(NULL) = 1;
    if (is_case("overflow")) return overflow(0);
    if (is_case("handler")) signal(SIGTERM, exit_from_handler);
    if (is_case("raise-again")) signal(SIGTERM, raise_again);
    if (is_case("term") || is_case("handler") || is_case("raise-again")) raise(SIGTERM);
    if (is_case("int")) raise(SIGINT);
    if (is_case("hup")) raise(SIGHUP);
    if (is_case("pipe")) raise(SIGPIPE);
    if (is_case("kill")) raise(SIGKILL);
    if (is_case("atexit")) atexit(free_kept);
    if (is_case("live-frame-exit") || is_case("live-frame-_exit")) exit_with_live_frame();
    if (is_case("dead-frame")) litter_dead_frame();
    if (is_case("main-frame")) {
        void *volatile local = make_local();
        return local == NULL;
    }
    return 0;
}
