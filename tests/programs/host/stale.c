/* stale CASE: loses a block, litters the dead stack with its address, and then waits or dies in libc.
 * In `reading`, libc has the only pointer to a second block. */
#include <err.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>

#include "host.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t never;
static FILE *silent;
static volatile pid_t waiter;

static NOINLINE void *make_lost(void) { return use(malloc(777)); }
static NOINLINE char *make_buffer(void) { return use(malloc(500)); }

static NOINLINE void litter(void) {
    void *volatile copies[1024];
    copies[0] = make_lost();
    for (int i = 1; i < 1024; i++) copies[i] = copies[0];
}

static void *wait_for_good(void *unused) {
    waiter = (pid_t)syscall(SYS_gettid);
    pthread_mutex_lock(&mutex);
    litter();
    if (is_case("condition"))
        for (;;) pthread_cond_wait(&condition, &mutex);
    if (is_case("semaphore")) sem_wait(&never);
    if (is_case("sleep")) sleep(1000);
    if (is_case("reading")) free(fgets(make_buffer(), 500, silent));
    return unused;
}

static bool is_asleep(pid_t thread) {
    char path[64], text[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") S ");
}

static NOINLINE void outlive_a_waiting_thread(void) {
    int ends[2];
    pthread_t thread;
    REQUIRE(sem_init(&never, 0, 0) == 0 && pipe(ends) == 0 && (silent = fdopen(ends[0], "r")));
    REQUIRE(pthread_create(&thread, NULL, wait_for_good, NULL) == 0);
    for (int times = 0; times < 3; usleep(5000)) times = waiter && is_asleep(waiter) ? times + 1 : 0;
    _exit(0);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    bool aborts = is_case("abort");
    if (!aborts && !is_case("errx")) outlive_a_waiting_thread();
    litter();
    if (aborts) abort();
    errx(1, "giving up");
}
