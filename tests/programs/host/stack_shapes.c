/* stack_shapes SEED PLUGIN: allocates under seeded chains of awkward frames, in several threads. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

typedef void step(unsigned *seed, int depth);
static step descend;
static const char *plugin_path;
static __thread unsigned *handler_seed;

static void keep(void *pointer) { __asm__ volatile("" : : "r"(pointer) : "memory"); }

static NOINLINE void plain(unsigned *seed, int depth) {
    descend(seed, depth);
    keep(seed);
}

static NOINLINE void variable(unsigned *seed, int depth) {
    keep(alloca(16 + (size_t)(rand_r(seed) % 3) * 16));
    descend(seed, depth);
    keep(seed);
}

static NOINLINE void realigned(unsigned *seed, int depth) {
    _Alignas(128) char aligned[128];
    keep(aligned);
    keep(alloca(16 + (size_t)(rand_r(seed) % 2) * 200));
    descend(seed, depth);
    keep(seed);
}

static NOINLINE void large(unsigned *seed, int depth) {
    char space[70000];
    keep(space);
    descend(seed, depth);
    keep(seed);
}

static void on_signal(int number) { plain(handler_seed, 0); }

static NOINLINE void interrupted(unsigned *seed, int depth) {
    handler_seed = seed;
    raise(SIGUSR1);
    descend(seed, depth);
}

static NOINLINE void descend(unsigned *seed, int depth) {
    static step *const steps[] = {plain, plain, variable, realigned, large, plain, variable, interrupted};
    void *block = malloc(8);
    keep(block);
    free(block);
    if (depth > 0) steps[rand_r(seed) % (depth == 3 ? 8 : 7)](seed, depth - 1);
    keep(seed);
}

static void *work(void *argument) {
    unsigned seed = (unsigned)(size_t)argument;
    for (int i = 0; i < 4000; i++) {
        descend(&seed, i % 500 ? rand_r(&seed) % 6 : 40);
        if (i % 400 == 0) dlclose(dlopen(plugin_path, RTLD_NOW));
    }
    return NULL;
}

int main(int argc, char **argv) {
    size_t seed = strtoul(argv[1], NULL, 10);
    plugin_path = argv[2];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, (void *)(seed * 10 + i));
    work((void *)seed);
    for (size_t i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    return 0;
}
