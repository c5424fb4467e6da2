/* confined CASE [PROGRAM]: loses a block under a seccomp filter that kills, and prints "ok". */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "host.h"

#define ON(call, action)                                                                                     \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define FILTER(otherwise, ...)                                                                               \
    ({                                                                                                       \
        static struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), __VA_ARGS__,             \
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##otherwise)};            \
        static struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};                             \
        &filter;                                                                                             \
    })

static void install(const struct sock_fprog *filter) {
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0); /* As libseccomp asks first. */
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter) == 0);
}

static NOINLINE void *lose(void *unused) {
    use(malloc(100000));
    return unused;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    free(use(malloc(1)));
    const struct sock_fprog *few =
        FILTER(KILL_PROCESS, ON(write, ALLOW), ON(brk, ALLOW), ON(exit_group, ALLOW));
    if (is_case("few") || is_case("crash")) install(few);
    if (is_case("strict")) REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    if (is_case("refused")) REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 1 << 30, few) < 0);
    if (is_case("unrelated"))
        install(FILTER(ALLOW, ON(ptrace, KILL_PROCESS), ON(sysinfo, TRAP), ON(flock, KILL_PROCESS)));
    if (is_case("needed"))
        install(FILTER(ALLOW, ON(getdents64, KILL_PROCESS), ON(mincore, TRAP), ON(fallocate, KILL_PROCESS)));
    if (is_case("threads")) {
        install(FILTER(ALLOW, ON(sched_getaffinity, KILL_PROCESS), ON(sigaltstack, KILL_PROCESS),
                       ON(gettid, KILL_PROCESS)));
        pthread_t thread;
        int status;
        REQUIRE(pthread_create(&thread, NULL, lose, NULL) == 0 && pthread_join(thread, NULL) == 0);
        if (fork() == 0) exit(lose(NULL) != NULL);
        REQUIRE(wait(&status) > 0 && status == 0);
    }
    if (argc > 2) execv(argv[2], argv + 2);
    lose(NULL);
    scrub_stack();
    REQUIRE(write(STDOUT_FILENO, "ok\n", 3) == 3);
    if (is_case("crash")) *(volatile int *)use(NULL) = 0;
    if (is_case("strict")) syscall(SYS_exit, 0);
    return 0;
}
