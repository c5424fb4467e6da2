#include "record/aside.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

static void limit_memory(int64_t room_bytes) {
    SCRATCH_ARENA(arena);
    const char *status = file_read(&arena, "/proc/self/status", 8192),
               *line = status ? strstr(status, "\nVmData:") : NULL;
    rlim_t most_bytes =
        line ? strtoull(line + strlen("\nVmData:"), NULL, 10) * 1024 + (rlim_t)room_bytes : RLIM_INFINITY;
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && most_bytes < limit.rlim_cur)
        setrlimit(RLIMIT_DATA, &(struct rlimit){most_bytes, limit.rlim_max});
}

bool aside_start(struct aside *aside, int64_t room_bytes) {
    int pid = fork();
    *aside = (struct aside){pid > 0 ? pid : 0, now_ns(), now_ns()};
    if (pid != 0) return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDERR_FILENO);
    if (room_bytes >= 0) limit_memory(room_bytes);
    return true;
}

static void reap(struct aside *aside, int options) {
    if (!aside->pid || waitpid(aside->pid, NULL, options) == 0) return;
    aside->pid = 0;
    aside->end_ns = now_ns();
}

bool aside_is_running(struct aside *aside) {
    reap(aside, WNOHANG);
    return aside->pid;
}

void aside_wait(struct aside *aside) { reap(aside, 0); }

void aside_stop(struct aside *aside) {
    if (aside->pid) kill(aside->pid, SIGKILL);
    aside_wait(aside);
}
