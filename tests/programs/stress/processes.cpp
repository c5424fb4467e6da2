/* Hazards of processes and threads. */
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

#include <culeak.h>

#include "host/host.h"
#include "stress/stress.h"

static void await(pid_t child) {
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void in_child(bool closes_descriptors) {
    pid_t child = fork();
    if (child != 0) return await(child);
    forget_counts();
    int output = STDOUT_FILENO;
    if (closes_descriptors) {
        output = dup2(STDOUT_FILENO, 200);
        for (int file = 0; file < output; file++) close(file);
    }
    lose_block();
    for (int file = 0; closes_descriptors && file <= STDOUT_FILENO; file++) REQUIRE(dup(output) == file);
    print_counts();
    _exit(0);
}

void forking() { in_child(false); }
void closing_descriptors() { in_child(true); }

void vforking() {
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): the call under test */
    if (child == 0) {
        execl("/nonexistent/program", "program", nullptr);
        execl(run.program, run.program, "child", run.frees_all ? "clean" : "faulty", nullptr);
        _exit(70);
    }
    await(child);
    lose_block();
}

void changing_folder() {
    REQUIRE(chdir("/") == 0);
    lose_block();
}

static void *hold_with_signals_blocked(void *ready) {
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    lose_block();
    void *volatile held = keep_block();
    sem_post(static_cast<sem_t *>(ready));
    while (held) pause();
    return nullptr;
}

void blocking_signals() {
    sem_t ready;
    sem_init(&ready, 0, 0);
    start_thread(hold_with_signals_blocked, &ready);
    while (sem_wait(&ready) != 0) continue;
}

static void *lose_and_meet(void *barrier) {
    lose_block();
    pthread_barrier_wait(static_cast<pthread_barrier_t *>(barrier));
    return nullptr;
}

/* Half of them end, and half are still there for the scan. */
void many_threads() {
    int half = run.thread_count / 2;
    auto *threads = new pthread_t[half];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, half + 1);
    for (int i = 0; i < half; i++) threads[i] = start_thread(lose_and_meet, &barrier);
    for (int i = 0; i < half; i++) blocking_signals();
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < half; i++) pthread_join(threads[i], nullptr);
    delete[] threads;
}

void taking_snapshot() {
    lose_block();
    REQUIRE(culeak_snapshot("/dev/null") == 0);
}
