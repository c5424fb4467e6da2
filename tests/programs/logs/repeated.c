/* Asks for a leak check after each of three leaks. Another block looks lost in those, and is freed in the
 * end. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define CHECK_FOR_LEAKS __lsan_do_recoverable_leak_check()
#else
#include <valgrind/memcheck.h>
#define CHECK_FOR_LEAKS VALGRIND_DO_LEAK_CHECK
#endif

static void *volatile sink;
static volatile uintptr_t hidden;

static void lose_one(void) { sink = malloc(100); }
static void hide(void) { hidden = ~(uintptr_t)malloc(55); }

/* Dead frames and registers would otherwise keep the last block reachable. */
static void wipe(void) {
    char room[4096];
    free(sink = malloc(1));
    sink = NULL;
    explicit_bzero(room, sizeof room);
}

int main(void) {
    hide();
    for (int i = 0; i < 3; i++) {
        lose_one();
        wipe();
        CHECK_FOR_LEAKS;
    }
    free((void *)~hidden);
}
