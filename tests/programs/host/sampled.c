/* sampled CASE [NUMBER]: piles of small blocks, for --sample. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "culeak.h"
#include "host.h"

enum { MIB = 1 << 20, BATCHES = 64, SMALL_BYTES = 200, LARGE_BYTES = 16 << 10 };

static NOINLINE void *by_malloc(void) { return use(malloc(SMALL_BYTES)); }
static NOINLINE void *by_calloc(void) { return use(calloc(2, SMALL_BYTES / 2)); }
static NOINLINE void *by_realloc(void) { return use(realloc(use(malloc(50)), SMALL_BYTES)); }
static NOINLINE void *by_shrinking(void) { return use(realloc(use(malloc(LARGE_BYTES)), SMALL_BYTES)); }
static NOINLINE void *by_memalign(void) { return use(memalign(64, SMALL_BYTES)); }

static NOINLINE void *by_posix_memalign(void) {
    void *block;
    REQUIRE(posix_memalign(&block, 64, SMALL_BYTES) == 0);
    return use(block);
}

static NOINLINE void *on_purpose(void) {
    void *block = use(malloc(SMALL_BYTES));
    culeak_ignore(block);
    return block;
}

static NOINLINE void *large(void) { return use(malloc(LARGE_BYTES)); }
static NOINLINE void *nearly_large(void) { return use(malloc(LARGE_BYTES - 1)); }
static NOINLINE void passing(void) { free(use(malloc(SMALL_BYTES))); }

static void pile_up(void *(*const *makers)(void), size_t count, long mib) {
    for (int batch = 0; batch < BATCHES; batch++) {
        for (long i = 0; i < mib * MIB / BATCHES / SMALL_BYTES; i++) {
            for (size_t maker = 0; maker < count; maker++) {
                char *block = makers[maker]();
                REQUIRE(malloc_usable_size(block) >= SMALL_BYTES);
                block[SMALL_BYTES - 1] = 1;
            }
            passing();
        }
        culeak_mark("batch");
    }
}

static void every_call(void) {
    void *(*const makers[])(void) = {by_malloc,   by_calloc,         by_realloc,
                                     by_memalign, by_posix_memalign, on_purpose};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) pile_up(&makers[i], 1, 8);
    for (volatile int i = 0; i < 3; i++) large(), nearly_large();
    for (int i = 0; i < 20000; i++) free(by_shrinking());
}

static void *serve_briefly(void *unused) {
    for (int i = 0; i < 100; i++) by_malloc();
    return NULL;
}

/* None of them allocates as much as lies between two samples. */
static void brief_threads(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, serve_briefly, NULL) == 0 && pthread_join(thread, NULL) == 0);
        culeak_mark("request");
    }
}

/* A cache of a constant size, whose samples change as its blocks are replaced. */
static void snapshots(void) {
    enum { SLOTS = 64 * MIB / SMALL_BYTES };
    static void *cache[SLOTS];
    for (volatile int round = 0; round < 2; round++) {
        for (int i = 0; i < SLOTS; i++) free(cache[i]), cache[i] = by_calloc();
        REQUIRE(culeak_snapshot(round ? "level.db" : "first.db") == 0);
    }
    for (int i = 0; i < 8 * MIB / SMALL_BYTES; i++) by_malloc();
    REQUIRE(culeak_snapshot("grown.db") == 0);
}

int main(int argc, char **argv) {
    void *(*const plain[])(void) = {by_malloc};
    read_arguments(argc, argv);
    if (is_case("every_call")) every_call();
    if (is_case("pile")) pile_up(plain, 1, strtol(argv[2], NULL, 10));
    if (is_case("brief_threads")) brief_threads();
    if (is_case("snapshots")) snapshots();
    if (is_case("killed")) raise(SIGKILL);
    if (is_case("children")) {
        if (fork() == 0) execve(argv[0], (char *[]){argv[0], "pile", "8", NULL}, (char *[]){NULL});
        if (fork() == 0) pile_up(plain, 1, 8), _exit(0);
        while (wait(NULL) > 0) continue;
    }
    return 0;
}
