/* Memory that holds blocks though it is easily overlooked, and memory that only seems to. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "host.h"

enum { MIB = 1 << 20, BLOCK_BYTES = 7777 };

struct alignas(32) Aligned {
    ~Aligned() { use(this); }
};

void *volatile kept;
pthread_t kept_thread;
alignas(65536) void *sealed[65536 / sizeof(void *)];

static NOINLINE void **table_with_block(int flags) {
    auto **table =
        static_cast<void **>(mmap(nullptr, MIB, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0));
    table[50000] = malloc(BLOCK_BYTES);
    return table;
}

static void *give_block(void *) { return malloc(BLOCK_BYTES); }
static void *exit_with_block(void *) { pthread_exit(malloc(BLOCK_BYTES)); }

extern "C" void *__libc_malloc(size_t size_bytes); // NOLINT(bugprone-reserved-identifier): libc's.
extern "C" void __libc_free(void *block);          // NOLINT(bugprone-reserved-identifier): libc's.

/* Past the hooks, so that this thread's arena never has a recorded block. */
static void *leave_in_freed_memory(void *block) {
    auto *volatile *words = static_cast<void *volatile *>(__libc_malloc(BLOCK_BYTES));
    words[100] = block;
    __libc_free(const_cast<void **>(words));
    return nullptr;
}

static void on_timer(sigval) {
    void *volatile deep[2000];
    deep[0] = malloc(BLOCK_BYTES);
    use(const_cast<void **>(deep));
}

static NOINLINE void run(const char *more) {
    if (is_case("read-only")) REQUIRE(mprotect(kept = table_with_block(MAP_PRIVATE), MIB, PROT_READ) == 0);
    if (is_case("dropped")) REQUIRE(madvise(kept = table_with_block(MAP_SHARED), MIB, MADV_DONTNEED) == 0);
    if (is_case("lost-mapping")) use(table_with_block(MAP_PRIVATE));
    if (is_case("sealed-variable")) {
        sealed[1] = malloc(BLOCK_BYTES);
        REQUIRE(mprotect(sealed, sizeof sealed, PROT_READ) == 0);
    }
    if (is_case("empty-array")) kept = new Aligned[strlen(more)];
    if (is_case("result") || is_case("exit-result"))
        REQUIRE(pthread_create(&kept_thread, nullptr, is_case("result") ? give_block : exit_with_block,
                               nullptr) == 0);
    if (is_case("arena")) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, nullptr, leave_in_freed_memory, malloc(BLOCK_BYTES)) == 0 &&
                pthread_join(thread, nullptr) == 0);
    }
    if (is_case("timer")) {
        sigevent event = {};
        event.sigev_notify = SIGEV_THREAD;
        event.sigev_notify_function = on_timer;
        timer_t timer;
        itimerspec soon = {{0, 0}, {0, 1000000}};
        REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
                timer_settime(timer, 0, &soon, nullptr) == 0);
    }
    usleep(200000);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    run(argc > 2 ? argv[2] : "");
    scrub_stack();
}
