#include <sys/mman.h>

#include "host/host.h"
#include "stress/stress.h"

enum { MAX_LOSSES = 8192, LOST_BYTES = 840, SIZE_VARIANTS = 8, KEPT_BYTES = 72 };

static void *placeholders[MAX_LOSSES];
static unsigned next_placeholder;
static size_t lost_count, lost_bytes, kept_count;

/* A stale pointer to an address's earlier block would hide a loss, in any leak checker. So each loss takes
 * the place of a block that has been there from the start, and that nothing else has pointed to. */
static __attribute__((constructor)) void hold_places() {
    for (void *&placeholder : placeholders) placeholder = malloc(LOST_BYTES + SIZE_VARIANTS);
    scrub_stack();
}

static NOINLINE void allocate_and_drop(void *(*allocate)(size_t)) {
    unsigned number = __atomic_fetch_add(&next_placeholder, 1, __ATOMIC_RELAXED);
    REQUIRE(number < MAX_LOSSES);
    size_t size_bytes = LOST_BYTES + 1 + number % SIZE_VARIANTS;
    free(__atomic_exchange_n(&placeholders[number], nullptr, __ATOMIC_RELAXED));
    void *block = use(allocate(size_bytes));
    if (run.frees_all) return free(block);
    __atomic_fetch_add(&lost_count, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&lost_bytes, size_bytes, __ATOMIC_RELAXED);
}

NOINLINE void lose_block_of(void *(*allocate)(size_t)) {
    allocate_and_drop(allocate);
    scrub_stack();
    free(use(malloc(1))); /* Takes the pointer's place in the registers. */
}

void lose_block() { lose_block_of(malloc); }

NOINLINE void *keep_block() {
    __atomic_fetch_add(&kept_count, 1, __ATOMIC_RELAXED);
    return use(malloc(KEPT_BYTES));
}

void forget_counts() { lost_count = lost_bytes = kept_count = 0; }

void print_counts() {
    char line[64];
    int length = snprintf(line, sizeof line, "%zu %zu %zu\n", lost_count, lost_bytes, kept_count);
    REQUIRE(write(STDOUT_FILENO, line, length) == length);
}

pthread_t start_thread(void *(*work)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, work, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

void *map_pages(size_t size_bytes) {
    void *start =
        mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(start != MAP_FAILED);
    return start;
}
