#include "record/attach/target.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ledger.h"
#include "base/files.h"
#include "catalog/makers.h"
#include "record/launch.h"
#include "record/remote.h"

#define FROM_INSIDE "In Python, culeak.start() needs no such right"

static const char *status_text(struct arena *arena, int pid, const char *field) {
    const char *status = file_read(arena, arena_format(arena, "/proc/%d/status", pid), 1 << 20),
               *start = arena_format(arena, "\n%s:\t", field), *line = status ? strstr(status, start) : NULL;
    return line ? line + strlen(start) : NULL;
}

long target_status(int pid, const char *field) {
    SCRATCH_ARENA(arena);
    const char *text = status_text(&arena, pid, field);
    return text ? strtol(text, NULL, 10) : -1;
}

/* The second of the line's numbers is the effective one. */
static unsigned effective_id(struct arena *arena, int pid, const char *field, unsigned otherwise) {
    const char *text = status_text(arena, pid, field);
    return text && strchr(text, '\t') ? (unsigned)strtoul(strchr(text, '\t'), NULL, 10) : otherwise;
}

bool target_refused(const struct target *target) {
    SCRATCH_ARENA(arena);
    const char *text = file_read(&arena, "/proc/sys/kernel/yama/ptrace_scope", 16);
    long scope = text ? strtol(text, NULL, 10) : 0, tracer = target_status(target->pid, "TracerPid");
    const char *reason =
        tracer > 0   ? arena_format(&arena, "process %ld is tracing it. Detach that first", tracer)
        : scope >= 3 ? "kernel.yama.ptrace_scope is 3, which forbids ptrace to all. Start it under "
                       "culeak. " FROM_INSIDE
        : geteuid() == 0
            ? "ptrace is not permitted. A container needs --cap-add SYS_PTRACE, or `kubectl debug "
              "--profile=general`. " FROM_INSIDE
        : target->user != geteuid() ? "it belongs to another user. Run culeak as that user, or with sudo"
        : scope > 0
            ? arena_format(&arena,
                           "kernel.yama.ptrace_scope is %ld, so ptrace is not permitted. Run culeak with "
                           "sudo, or set that to 0. " FROM_INSIDE,
                           scope)
            : "ptrace is not permitted. Run culeak with sudo. " FROM_INSIDE;
    return fail("cannot attach to process %d: %s", target->pid, reason);
}

static bool are_different(const char *path, const char *other_path) {
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
           (one.st_dev != other.st_dev || one.st_ino != other.st_ino);
}

/* A sandbox may make up a number for each name, and then they say nothing. */
static bool differs(struct arena *arena, int pid, const char *entry) {
    const char *own = arena_format(arena, "/proc/self/%s", entry);
    return are_different(own, arena_format(arena, "/proc/%d/%s", pid, entry)) &&
           !are_different(own, arena_format(arena, "/proc/self/task/%d/%s", getpid(), entry));
}

/* Some filters kill for a call that the program itself never makes, and they can't be read from here. Those
 * that culeak is under too are a container's. */
static bool has_own_filter(int pid) {
    return target_status(pid, "Seccomp") == 1 ||
           target_status(pid, "Seccomp") > target_status(getpid(), "Seccomp") ||
           target_status(pid, "Seccomp_filters") > target_status(getpid(), "Seccomp_filters");
}

static const char *obstacle_in_mappings(struct arena *arena, int pid, const char *agent) {
    char *line = NULL;
    size_t capacity = 0;
    const char *obstacle = NULL;
    bool has_loader = false, has_other_agent = false;
    FILE *maps = fopen(arena_format(arena, "/proc/%d/maps", pid), "re");
    while (maps && !obstacle && getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/');
        if (!path) continue;
        has_loader |= maker_of_module(path) == MAKER_LOADER;
        has_other_agent |= maker_of_module(path) == MAKER_CULEAK && !text_is(path, agent);
        struct ledger ledger;
        if (!text_is(strrchr(path, '.'), LEDGER_SUFFIX) || !ledger_open(&ledger, path)) continue;
        if (ledger.pid == pid) /* A forked child has its parent's. */
            obstacle = ledger.header->attachment.step
                           ? "another culeak is attached to it"
                           : arena_format(arena, "it runs under culeak. Use: culeak snapshot %d", pid);
        ledger_close(&ledger);
    }
    free(line);
    if (maps) fclose(maps);
    if (obstacle) return obstacle;
    if (has_other_agent) return "it has loaded another build of culeak. Use that one, or restart the process";
    return has_loader ? NULL : "it does not use glibc, which culeak needs";
}

static const char *obstacle_of(struct arena *arena, int pid, const char *agent) {
    const char *state = status_text(arena, pid, "State"),
               *unloadable = launch_obstacle(arena_format(arena, "/proc/%d/exe", pid));
    if (differs(arena, pid, "ns/pid") || differs(arena, pid, "ns/mnt") || differs(arena, pid, "root"))
        return arena_format(
            arena,
            "it is in another container, or sees other files than culeak does. Install culeak "
            "there, and run it by `docker exec`, `kubectl exec` or `nsenter -t %d -m -p -r`",
            pid);
    if (unloadable) return arena_format(arena, "it %s", unloadable);
    if (state && *state == 'T') return arena_format(arena, "it is stopped. Let it go on: kill -CONT %d", pid);
    if (has_own_filter(pid))
        return "its seccomp filter might kill it for a call of culeak's. Start it under culeak instead";
    return obstacle_in_mappings(arena, pid, agent);
}

bool target_examine(struct target *target, struct arena *arena, const char *pid_text, const char *agent) {
    char *end, program[PATH_MAX] = "";
    long number = strtol(pid_text, &end, 10);
    if (*end || end == pid_text || number <= 0 || number > INT_MAX)
        return fail("'%s' is not a process id", pid_text);
    int pid = (int)number;
    if (!pid_is_alive(pid) || pid == getpid()) return fail("there is no process %d", pid);
    long leader = target_status(pid, "Tgid");
    if (leader > 0 && leader != pid) return fail("%d is a thread of process %ld", pid, leader);
    *target = (struct target){.pid = pid,
                              .user = effective_id(arena, pid, "Uid", geteuid()),
                              .group = effective_id(arena, pid, "Gid", getegid())};
    if (readlink(arena_format(arena, "/proc/%d/exe", pid), program, sizeof program - 1) < 0)
        return errno != ENOENT
                   ? target_refused(target)
                   : fail("cannot attach to process %d: it is the kernel's, or its first thread has "
                          "ended",
                          pid);
    if (target_status(pid, "TracerPid") > 0) return target_refused(target);
    target->program = arena_copy(arena, program);
    const char *obstacle = obstacle_of(arena, pid, agent);
    return !obstacle || fail("cannot attach to process %d: %s", pid, obstacle);
}
