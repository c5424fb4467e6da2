/* cramped CASE: a program that leaves culeak little room. It loses one block in `lose`, and prints "ok". */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "host.h"

static NOINLINE void lose(void) { use(malloc(300)); }

static void allocate_in_every_way(void) {
    free(use(realloc(use(calloc(10, 10)), 100000)));
    free(use(aligned_alloc(4096, 8 << 20)));
    free(use(strdup(chosen_case)));
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    lose();
    use(NULL);
}

static void on_coroutine(void) {
    static ucontext_t caller, coroutine;
    size_t page = getpagesize();
    char *guarded = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded, page, PROT_NONE);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = guarded + page, .ss_size = 2048};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate_in_every_way, 0);
    swapcontext(&caller, &coroutine);
    munmap(guarded, 2 * page);
    explicit_bzero(&coroutine, sizeof coroutine), explicit_bzero(&caller, sizeof caller);
}

static long status_kib(const char *field) {
    char line[256];
    long figure = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, field, strlen(field)) == 0) figure = atol(line + strlen(field));
    fclose(status);
    return figure;
}

static sem_t started;

/* Enough stacks, often enough, that the thread's memo grows. */
static NOINLINE void allocate_at_depth(int depth) {
    if (depth) allocate_at_depth(depth - 1);
    for (int i = 0; i < 5; i++) free(use(malloc(9)));
}

static void *work(void *unused) {
    allocate_at_depth(80);
    sem_post(&started);
    for (;;) pause();
    return unused;
}

static void start_threads(int count) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&thread, &attributes, work, NULL) == 0 && sem_wait(&started) == 0);
}

static int count_mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = fgetc(maps)) != EOF;) count += letter == '\n';
    fclose(maps);
    return count;
}

static void many_threads(void) {
    enum { THREADS = 400, EACH = 2 }; /* A stack and its guard. */
    start_threads(THREADS);           /* Until malloc has made all its arenas. */
    int before = count_mappings();
    start_threads(THREADS);
    REQUIRE(count_mappings() - before < THREADS * EACH + THREADS / 4);
}

static void lock_all(void) {
    enum { MIB = 1 << 20, MOST_KIB = 8 << 10 };
    char *large = mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (is_case("lock-limited")) REQUIRE(mlockall(MCL_CURRENT) < 0 && errno == ENOMEM);
    munmap(large, 16 * MIB);
    REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    long locked_kib = status_kib("VmLck:");
    REQUIRE(locked_kib > 1000 && locked_kib < MOST_KIB);
    void *block = use(malloc(MIB)); /* It is mapped far from the heap, so the agent needs new tables. */
    REQUIRE(block && status_kib("VmLck:") >= locked_kib + 1024);
    REQUIRE(status_kib("VmLck:") < MOST_KIB && status_kib("VmRSS:") < 2 * MOST_KIB);
    free(block);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("threads")) many_threads();
    if (is_case("lock") || is_case("lock-limited")) lock_all();
    is_case("coroutine") ? on_coroutine() : lose();
    scrub_stack();
    puts("ok");
    return 0;
}
