/* hazards VARIANT: things that a preloaded checker can break. Each variant prints "ok" when all went well. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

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

static bool run(const std::string &variant, char *plugin) {
    if (variant == "constructor-waits") return setenv("WAITING", "1", 1) == 0 && dlopen(plugin, RTLD_NOW);
    if (variant == "fork-during-unloads") return forks_during_unloads(plugin);
    if (variant == "fork-without-descriptors") return forks_without_descriptors();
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
