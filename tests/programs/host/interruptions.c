/* interruptions CASE: signal handlers that catch a thread inside the agent, and do not simply return.
 * They act only there, since the allocator itself would not survive it. Prints "ok" if nothing hung. */
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "host.h"

enum { VICTIMS = 40 };

static uintptr_t agent_start, agent_end;
static sem_t caught, resumed, finished;
static __thread volatile bool was_caught;
static __thread sigjmp_buf escape;

static int find_agent(struct dl_phdr_info *info, size_t size, void *unused) {
    for (int i = 0; strstr(info->dlpi_name, "culeak-agent") && i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type != PT_LOAD || !(info->dlpi_phdr[i].p_flags & PF_X)) continue;
        agent_start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
        agent_end = agent_start + info->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

static bool is_in_agent(const ucontext_t *context) {
#if defined(__x86_64__)
    uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    uintptr_t pc = context->uc_mcontext.pc;
#endif
    return pc >= agent_start && pc < agent_end;
}

/* Only a new stack makes the agent take a lock. */
static NOINLINE void allocate_along(uint64_t path, int depth) {
    if (depth == 0) {
        free(use(malloc(24)));
    } else if (path & 1) {
        allocate_along(path >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        allocate_along(path >> 1, depth - 1);
        __asm__ volatile("");
    }
}

static void allocate_somewhere_new(void) {
    static __thread uint64_t state;
    state += (uintptr_t)&state;
    allocate_along(random_below(&state, 1 << 30), 30);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (was_caught || !is_in_agent(context)) return;
    was_caught = true;
    sem_post(&caught);
    if (is_case("jump")) siglongjmp(escape, 1);
    if (is_case("exit")) exit(0);
    if (is_case("raise")) raise(SIGTERM), puts("survived");
    if (is_case("term")) kill(getpid(), SIGTERM);
    while (sem_wait(&resumed) != 0) continue;
}

static void *victim(void *unused) {
    sigset_t all;
    sigfillset(&all);
    if (!sigsetjmp(escape, true)) {
        pthread_sigmask(SIG_UNBLOCK, &all, NULL);
        while (!was_caught) allocate_somewhere_new();
    }
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sem_post(&finished);
    for (;;) pause();
    return unused;
}

static void *allocate_once(void *unused) {
    allocate_somewhere_new();
    return unused;
}

static void wait_for_another_thread(void) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, allocate_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
    puts("ok");
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    setvbuf(stdout, NULL, _IONBF, 0);
    dl_iterate_phdr(find_agent, NULL);
    REQUIRE(agent_end);
    sem_init(&caught, 0, 0), sem_init(&resumed, 0, 0), sem_init(&finished, 0, 0);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 700}, {0, 700}}, NULL);
    atexit(wait_for_another_thread);
    for (int i = 0; i < VICTIMS; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, victim, NULL) == 0);
        sem_wait(&caught);
        if (is_case("suspend")) {
            munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
            sem_post(&resumed);
        }
        sem_wait(&finished);
    }
    return 0;
}
