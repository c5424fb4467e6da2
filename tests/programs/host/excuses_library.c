/* An installed library for excuses.c. */
#include <pthread.h>

#include "host.h"

static NOINLINE void lose(void) { use(malloc(640)); }

static __attribute__((constructor)) void set_up(void) {
    if (getenv("LOSE_IN_CONSTRUCTOR")) lose();
    use(NULL);
}

void library_lose(void) {
    lose();
    use(NULL);
}

void library_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, library_lose);
}

void library_use_at_exit(void) { atexit(library_lose); }

void library_work(void) {
    static bool is_ready;
    if (!is_ready) lose();
    is_ready = true;
    free(use(malloc(100)));
}
