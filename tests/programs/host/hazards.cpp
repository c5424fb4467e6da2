/* hazards VARIANT: things that a preloaded checker can break. Each variant prints "ok" when all went well. */
#include <dlfcn.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <culeak.h>
#include <string>

static bool succeeds(pid_t child) {
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static void *keep_loading(void *path) {
    for (;;) dlclose(dlopen(static_cast<char *>(path), RTLD_NOW));
}

static bool forks_during_unloads(char *plugin) {
    pthread_t thread;
    pthread_create(&thread, nullptr, keep_loading, plugin);
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (child == 0) _exit(0);
        if (!succeeds(child)) return false;
    }
    return true;
}

static bool forks_without_descriptors() {
    rlimit old, none;
    getrlimit(RLIMIT_NOFILE, &old);
    none = {0, old.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    pid_t child = fork();
    if (child == 0) _exit(0);
    setrlimit(RLIMIT_NOFILE, &old);
    return succeeds(child);
}

static void use_much_stack(int) {
    volatile char space[4 << 20];
    for (size_t i = sizeof space; i > 0; i -= 1024) space[i - 1] = 1;
}

static void *sleep_through_scans(void *woke_early) {
    for (int i = 0; i < 200; i++) {
        timeval time = {0, 500};
        if (select(0, nullptr, nullptr, nullptr, &time) != 0 || usleep(500) != 0 || poll(nullptr, 0, 1) != 0)
            *static_cast<bool *>(woke_early) = true;
    }
    return nullptr;
}

static bool sleeps_are_whole() {
    bool woke_early = false;
    pthread_t thread;
    pthread_create(&thread, nullptr, sleep_through_scans, &woke_early);
    while (pthread_tryjoin_np(thread, nullptr) != 0) culeak_snapshot("scan.db");
    return !woke_early;
}

static void *kill_then_exit(void *) {
    kill(getpid(), SIGTERM);
    _exit(1);
}

static void *block_by_system_call(void *barrier) {
    uint64_t all = UINT64_MAX;
    pthread_setname_np(pthread_self(), "deaf");
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, sizeof all);
    pthread_barrier_wait(static_cast<pthread_barrier_t *>(barrier));
    for (;;) pause();
}

static bool starts_deaf_thread() {
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, 2);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, block_by_system_call, &barrier) != 0) return false;
    pthread_barrier_wait(&barrier);
    return true;
}

/* Its thread can't take a signal, and doesn't sleep as one that waits for a lock does. */
static void *wait_for_vfork_child(void *has_begun) {
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what holds the thread.
        *static_cast<volatile bool *>(has_begun) = true; // NOLINT(clang-analyzer-unix.Vfork)
        poll(nullptr, 0, 2000);                          // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    for (;;) pause();
}

static bool starts_slow_thread() {
    static bool has_begun;
    pthread_t thread;
    if (pthread_create(&thread, nullptr, wait_for_vfork_child, &has_begun) != 0) return false;
    while (!__atomic_load_n(&has_begun, __ATOMIC_RELAXED)) usleep(1000);
    return true;
}

/* The block that is being moved holds the only pointer to another. */
static void crash_in_realloc() {
    static void **volatile table;
    static void *volatile neighbour;
    size_t page_bytes = getpagesize();
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    table = static_cast<void **>(valloc(3 * page_bytes));
    neighbour = malloc(4 * page_bytes);
    table[8] = malloc(55);
    mprotect(table + page_bytes / sizeof *table, page_bytes, PROT_NONE);
    rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    if (neighbour) table = static_cast<void **>(realloc(table, 64 * page_bytes));
}

static bool loses_block_of_libcs_own_malloc() {
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    reinterpret_cast<void (*)(void *)>(dlsym(libc, "free"))(malloc(60));
    return reinterpret_cast<void *(*)(size_t)>(dlsym(libc, "malloc"))(444);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static bool sees_default_handlers() {
    return sigset(SIGTERM, SIG_IGN) == SIG_DFL && ssignal(SIGUSR1, SIG_IGN) == SIG_DFL &&
           sysv_signal(SIGUSR2, SIG_IGN) == SIG_DFL && signal(SIGALRM, SIG_IGN) == SIG_DFL;
}

/* Runs before libc has started. */
static void allocate_early() {
    void *volatile block = malloc(100);
    free(block);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)() = allocate_early;

static bool run(const std::string &variant, char *plugin) {
    if (variant == "constructor-waits") return setenv("WAITING", "1", 1) == 0 && dlopen(plugin, RTLD_NOW);
    if (variant == "fork-during-unloads") return forks_during_unloads(plugin);
    if (variant == "fork-without-descriptors") return forks_without_descriptors();
    if (variant == "deaf-thread") return starts_deaf_thread();
    if (variant == "slow-thread") return starts_slow_thread();
    if (variant == "crash-in-realloc") crash_in_realloc();
    if (variant == "libc-handle") return loses_block_of_libcs_own_malloc();
    if (variant == "default-handlers") return sees_default_handlers();
    if (variant == "other-namespace") return dlmopen(LM_ID_NEWLM, plugin, RTLD_NOW);
    if (variant == "sleeps") return sleeps_are_whole();
    if (variant == "dlerror") {
        const char *error = dlopen("/no/such/library.so", RTLD_NOW) ? "" : dlerror();
        delete[] new char[2];
        return std::string(error).find("/no/such/library.so") == 0;
    }
    if (variant == "deep-handler") {
        struct sigaction action = {};
        action.sa_handler = use_much_stack;
        action.sa_flags = SA_ONSTACK;
        return sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0;
    }
    if (variant == "term-in-ppoll") {
        sigset_t term, none;
        sigemptyset(&none);
        sigemptyset(&term);
        sigaddset(&term, SIGTERM);
        sigprocmask(SIG_BLOCK, &term, nullptr);
        raise(SIGTERM);
        ppoll(nullptr, 0, nullptr, &none);
    }
    if (variant == "term-then-exit") {
        pthread_t thread;
        pthread_create(&thread, nullptr, kill_then_exit, nullptr);
        pause();
    }
    return false;
}

int main(int argc, char **argv) {
    puts(argc == 3 && run(argv[1], argv[2]) ? "ok" : "failed");
    fflush(stdout);
    _exit(0);
}
