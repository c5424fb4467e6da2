/* platform CASE [LIBRARY] [clean]: what differs between processors, page sizes and releases of glibc. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "host/host.h"

#ifdef __aarch64__
#define VECTOR_REGISTER "+w"
#else
#define VECTOR_REGISTER "+x"
#endif

static NOINLINE void lose(void) { drop(malloc(100)); }

static NOINLINE void print_upper_bits(void) {
    lose();
    printf("%lu\n", ((const uintptr_t *)__builtin_frame_address(0))[1] >> 48);
}

/* A signature is a few bits that depend on sp, and they may all be zero. */
static NOINLINE void print_signatures(int count) {
    print_upper_bits();
    if (count > 1) print_signatures(count - 1);
    use(NULL);
}

/* Each pointer is in the last word of a page whose neighbours were never touched. */
static NOINLINE void keep_in_sparse_pages(void) {
    enum { PAGES = 256, STEP = 8 };
    size_t page_bytes = (size_t)getpagesize();
    char *pages = mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static char *volatile kept;
    for (size_t page = STEP; page <= PAGES; page += STEP)
        ((void **)(pages + page * page_bytes))[-1] = malloc(200);
    kept = pages;
    printf("%zu\n", kept ? page_bytes : 0);
}

static void on_signal(int number) { lose(); }

static NOINLINE void interrupted(void) {
    REQUIRE(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0 &&
            raise(SIGUSR1) == 0);
}

static NOINLINE void with_large_frame(void (*call)(void (*)(void))) {
    char space[5000];
    call(lose);
    use(space);
}

static NOINLINE double make_hidden(void) {
    void *block = malloc(300);
    double bits;
    memcpy(&bits, &block, sizeof bits);
    return bits;
}

/* Replaces what malloc left in the general registers and on the stack. */
static NOINLINE void wash(void) {
    free(use(malloc(1000)));
    scrub_stack();
}

static volatile bool is_holding;
static bool lets_go;

static void *hold_in_vector(void *waits) {
    volatile double made = make_hidden();
    if (lets_go) made = 0;
    wash();
    double bits = made;
    __asm__ volatile("" : VECTOR_REGISTER(bits));
    made = 0;
    for (is_holding = true;;) {
        __asm__ volatile("" : VECTOR_REGISTER(bits));
        if (waits) pause();
    }
    return NULL;
}

static void start_holder(bool waits) {
    pthread_t thread;
    lets_go = getenv("LET_GO");
    REQUIRE(pthread_create(&thread, NULL, hold_in_vector, waits ? &thread : NULL) == 0);
    while (!is_holding) usleep(1000);
    usleep(20000);
}

static NOINLINE void pass_arguments(void *library) {
    int (*with_double)(double, void **) = dlsym(library, "curandCreatePoissonDistribution");
    int (*with_many)(int, long, long, long, long, long, long, long, long, long, long, long, long, long) =
        dlsym(library, "cufftXtMakePlanMany");
    void *handle;
    REQUIRE(with_double(2.5, &handle) == 0);
    REQUIRE(with_many(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13) == 0);
}

/* glibc's first posix_spawn ran a file that is no program as a shell script. */
static void spawn_text(char *path) {
    pid_t pid;
    REQUIRE(posix_spawn(&pid, path, NULL, NULL, (char *[]){path, NULL}, environ) == ENOEXEC);
    REQUIRE(posix_spawnp(&pid, path, NULL, NULL, (char *[]){path, NULL}, environ) == ENOEXEC);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("signed")) print_signatures(8);
    if (is_case("sparse")) keep_in_sparse_pages();
    if (is_case("handler")) interrupted();
    if (is_case("no-tables")) with_large_frame(dlsym(dlopen(argv[2], RTLD_NOW), "call_back"));
    if (is_case("vector-running")) start_holder(false);
    if (is_case("vector-waiting")) start_holder(true);
    if (is_case("arguments")) pass_arguments(dlopen(argv[2], RTLD_NOW));
    if (is_case("spawn-text")) spawn_text(argv[2]);
    if (is_case("past-landing-pad")) ((void (*)(const char *, int))((char *)dlopen + 4))(NULL, RTLD_NOW);
    scrub_stack();
    return 0;
}
