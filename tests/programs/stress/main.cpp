/* stress HAZARD|SEED PLUGIN PLUGIN PLUGIN [clean]: runs one hazard, or a seeded mixture on several threads.
 * Then it ends while other threads allocate: by returning, or in the way that the seed picks. */
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "host/host.h"
#include "stress/stress.h"

settings run;

static const struct {
    const char *name;
    void (*function)();
} hazards[] = {
#define X(name) {#name, name},
    HAZARDS(X)
#undef X
};

enum { CHURNERS = 2, STEPS = 12, HAZARD_COUNT = sizeof hazards / sizeof *hazards };

static void *mix(void *seed) {
    for (int step = 0; step < STEPS; step++)
        hazards[random_below(static_cast<uint64_t *>(seed), HAZARD_COUNT)].function();
    return nullptr;
}

/* The only pointer to a kept block lies in one that realloc is always moving. */
static void *churn(void *first) {
    for (size_t size_bytes = 8;; size_bytes = size_bytes * 7 % 30011 + 8) {
        *static_cast<void *volatile *>(first) = realloc(*static_cast<void **>(first), size_bytes);
        free(use(malloc(size_bytes)));
    }
}

/* Holds the allocator's locks outside any hook, so that the others wait for it inside theirs. */
static void *trim(void *) {
    for (;;) malloc_trim(0);
}

static NOINLINE void start_churning() {
    static void *moving[CHURNERS];
    for (void *&first : moving) {
        first = malloc(sizeof first);
        *static_cast<void **>(first) = keep_block();
        start_thread(churn, &first);
    }
    start_thread(trim, nullptr);
}

static NOINLINE int overflow(int depth) {
    volatile char frame[512] = {1};
    return depth < 0 ? 0 : overflow(depth + 1) + frame[depth % 512];
}

static void *end_by_overflow(void *) { _exit(overflow(0)); }
static void *end_by_exit(void *) { exit(0); }
static void *end_at_once(void *) { _exit(0); }

static void *end_by_term(void *) {
    kill(getpid(), SIGTERM);
    return nullptr;
}

static void *end_by_abort(void *) { abort(); }

static void *end_by_exec(void *) {
    execl(run.program, run.program, "nothing", nullptr);
    _exit(70);
}

static void *end_in_a_race(void *) {
    for (int i = 0; i < 3; i++) start_thread(end_at_once, nullptr);
    _exit(0);
}

static void end(uint64_t seed) {
    static void *(*const endings[])(void *) = {end_by_exit,     end_at_once, end_by_term,  end_by_abort,
                                               end_by_overflow, end_by_exec, end_in_a_race};
    rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    start_thread(endings[seed % (sizeof endings / sizeof *endings)], nullptr);
    for (;;) pause();
}

static void run_mixture(uint64_t seed) {
    uint64_t seeds[4];
    pthread_t workers[4];
    run.thread_count = 12;
    for (int i = 0; i < 4; i++) seeds[i] = seed * 4 + i;
    for (int i = 1; i < 4; i++) workers[i] = start_thread(mix, &seeds[i]);
    mix(&seeds[0]);
    for (int i = 1; i < 4; i++) pthread_join(workers[i], nullptr);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    run = {argv[0], {}, 1000, clean};
    if (is_case("nothing")) return 0;
    if (is_case("child")) {
        lose_block();
        print_counts();
        return 0;
    }
    REQUIRE(argc > 4);
    memcpy(run.plugins, argv + 2, sizeof run.plugins);
    uint64_t seed = strtoull(chosen_case, nullptr, 10);
    start_churning();
    if (seed) run_mixture(seed);
    for (const auto &hazard : hazards)
        if (is_case(hazard.name)) hazard.function();
    print_counts();
    if (seed) end(seed);
    return 0;
}
