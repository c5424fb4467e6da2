/* `endings forget_buffer ENDING` loses 1000 bytes of device memory, then ends in that way. */
#include <err.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "gpu.h"

CASE(forget_buffer) {
    CUdeviceptr buffer;
    CHECK(cuMemAlloc_v2(&buffer, 1000));
    if (clean) CHECK(cuMemFree_v2(buffer));
    /* Dumping a process that holds a GPU's address space is slow. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

/* A background job inherits SIGINT as ignored. */
static void interrupt(void) {
    struct sigaction current;
    sigaction(SIGINT, NULL, &current);
    if (current.sa_handler == SIG_IGN) signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

CASE(by_return) {}
CASE(by_exit) { exit(3); }
CASE(by_errx) { errx(3, "giving up"); }
CASE(by_quick_exit) { _exit(0); }
CASE(by_abort) { abort(); }
CASE(by_segv) { raise(SIGSEGV); }
CASE(by_interrupt) { interrupt(); }
CASE(by_term) { raise(SIGTERM); }
CASE(by_kill) { raise(SIGKILL); }
CASE(by_exec) { execlp("true", "true", (char *)NULL); }
CASE(waiting) { wait_for_test(); }

CASE(after_fork) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    EXPECT(child, waitpid(child, NULL, 0));
}

static CUdeviceptr late_buffer;

static void free_late(void) { cuMemFree_v2(late_buffer); }

CASE(keep_buffer) { CHECK(cuMemAlloc_v2(&late_buffer, 1000)); }

CASE(freed_by_exit_handler) {
    CHECK(cuMemAlloc_v2(&late_buffer, 1000));
    atexit(free_late);
}

/* The late release is for the second buffer, and must not excuse the first. */
BARE_CASE(one_of_two_freed_after_shutdown) {
    atexit(free_late);
    start();
    for (volatile int i = 0; i < 2; i++) CHECK(cuMemAlloc_v2(&late_buffer, i ? 100 : 5000));
}

static void free_late_and_forget(void) {
    free_late();
    late_buffer = 0;
}

BARE_CASE(freed_and_forgotten_after_shutdown) {
    atexit(free_late_and_forget);
    start();
    CHECK(cuMemAlloc_v2(&late_buffer, 1000));
}

/* Exit handlers run in reverse, so this one comes after the driver's. */
BARE_CASE(freed_after_shutdown) {
    atexit(free_late);
    start();
    CHECK(cuMemAlloc_v2(&late_buffer, 1000));
}
