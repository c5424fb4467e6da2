/* Correct uses of libc that leave its own blocks behind, and one block that only looks like them. */
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>

#include "host.h"

static void *idle(void *forever) {
    if (forever)
        for (;;) pause();
    return NULL;
}

static NOINLINE void lose_pool_sized_block(void) { drop(malloc(72704)); }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    pthread_t thread;
    if (is_case("stdio")) puts("hello");
    if (is_case("locale")) REQUIRE(setlocale(LC_ALL, "C.UTF-8"));
    if (is_case("dlopen")) REQUIRE(dlopen("libm.so.6", RTLD_NOW));
    if (is_case("live-thread")) REQUIRE(pthread_create(&thread, NULL, idle, argv) == 0);
    if (is_case("joined-thread"))
        REQUIRE(pthread_create(&thread, NULL, idle, NULL) == 0 && pthread_join(thread, NULL) == 0);
    if (is_case("pool-sized")) lose_pool_sized_block();
    return 0;
}
