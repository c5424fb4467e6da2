#include "record/remote.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

/* The letter that ps shows, or 0. */
static char task_state(int pid, int tid, long *thread_count) {
    SCRATCH_ARENA(arena);
    const char *text = file_read(&arena, arena_format(&arena, "/proc/%d/task/%d/stat", pid, tid), 1024);
    const char *field = text ? strrchr(text, ')') : NULL;
    if (!field || !field[1]) return 0;
    char state = field[2];
    for (int skipped = 0; field && skipped < 18; skipped++) field = strchr(field + 1, ' ');
    *thread_count = field ? strtol(field, NULL, 10) : 1;
    return state;
}

bool pid_is_alive(int pid) {
    long thread_count = 1;
    if (pid <= 0 || (kill(pid, 0) != 0 && errno == ESRCH)) return false;
    return task_state(pid, pid, &thread_count) != 'Z' || thread_count > 1;
}

int pid_parent(int pid) {
    SCRATCH_ARENA(arena);
    const char *text = file_read(&arena, arena_format(&arena, "/proc/%d/stat", pid), 1024);
    const char *field = text ? strrchr(text, ')') : NULL;
    return field && strlen(field) > 4 ? (int)strtol(field + 4, NULL, 10) : 0;
}

bool pid_descends_from(int pid, int ancestor) {
    enum { DEEPEST = 1000 }; /* Reused pids could make a cycle. */
    for (int depth = 0; pid > 0 && pid != ancestor && depth < DEEPEST; depth++) pid = pid_parent(pid);
    return pid == ancestor;
}

static bool open_mapped_ledger(struct ledger *ledger, int pid) {
    char path[64], *line = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    /* A culeak command maps the ledgers of all its programs: the oldest is the one that was meant. */
    struct ledger other;
    while (maps && getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        const char *file = strchr(line, '/'), *suffix = strrchr(line, '.');
        if (!file || !text_is(suffix, LEDGER_SUFFIX) || !ledger_open(&other, file)) continue;
        bool is_better =
            other.header->ending == END_RUNNING && (!ledger->header || other.start_ns < ledger->start_ns);
        ledger_close(is_better ? ledger : &other);
        if (is_better) *ledger = other;
    }
    free(line);
    if (maps) fclose(maps);
    return ledger->header;
}

static bool is_culeak_command(int pid) {
    char path[64], program[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, program, sizeof program - 1) > 0 && text_is(path_file_name(program), "culeak");
}

/* A command maps a new ledger a moment after its program has started. */
static bool await_mapped_ledger(struct ledger *ledger, int pid) {
    enum { TRIES = 200, STEP_MS = 10 };
    for (int tries = 0; !open_mapped_ledger(ledger, pid); tries++) {
        if (tries == TRIES || !is_culeak_command(pid)) return false;
        sleep_ns(STEP_MS * MILLISECOND_NS);
    }
    return true;
}

bool remote_open(struct ledger *ledger, const char *pid_text) {
    char *end, path[64];
    long pid = strtol(pid_text, &end, 10);
    *ledger = (struct ledger){0};
    if (*end || end == pid_text || pid <= 0 || pid > INT_MAX)
        return fail("'%s' is not a process id", pid_text);
    struct stat status;
    snprintf(path, sizeof path, "/proc/%ld", pid);
    if (stat(path, &status) != 0 || !pid_is_alive((int)pid)) return fail("there is no process %ld", pid);
    if (status.st_uid != geteuid())
        return fail("process %ld belongs to another user, and only that user may ask", pid);
    return await_mapped_ledger(ledger, (int)pid) || fail("process %ld is not running under culeak", pid);
}

bool remote_is_supervised(const struct ledger *ledger) {
    SCRATCH_ARENA(arena);
    const char *slash = strrchr(ledger->path, '/');
    int fd = slash ? open(arena_copy_part(&arena, ledger->path, (size_t)(slash - ledger->path)),
                          O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                   : -1;
    if (fd < 0) return false;
    bool is_held = flock(fd, LOCK_SH | LOCK_NB) != 0;
    close(fd);
    return is_held;
}

static int living_thread(int pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    int found = 0;
    long thread_count;
    for (const struct dirent *entry; folder && !found && (entry = readdir(folder));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && task_state(pid, tid, &thread_count) != 'Z') found = tid;
    }
    if (folder) closedir(folder);
    return found;
}

/* The pid may be from another namespace, or have been reused, and the signal would kill a stranger. */
static bool maps_ledger(const struct ledger *ledger, int tid) {
    char path[64], *line = NULL;
    size_t capacity = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/maps", ledger->pid, tid);
    FILE *maps = fopen(path, "re");
    bool found = false;
    while (maps && !found && getline(&line, &capacity, maps) > 0)
        found = strstr(line, path_file_name(ledger->path));
    free(line);
    if (maps) fclose(maps);
    return found && ledger->pid != getpid();
}

/* Names the system call that the signal will cut short, so that the agent can make it again. */
static void send_request(struct ledger *ledger) {
    SCRATCH_ARENA(arena);
    int pid = ledger->pid, tid = living_thread(pid);
    if (!maps_ledger(ledger, tid)) return;
    const char *call = file_read(&arena, arena_format(&arena, "/proc/%d/task/%d/syscall", pid, tid), 256);
    siginfo_t info = {.si_signo = LEDGER_SIGNAL, .si_code = SI_QUEUE};
    ledger->header->snapshot_call = ledger_call_of(call);
    info.si_value.sival_int = LEDGER_SIGNAL_SNAPSHOT;
    syscall(SYS_rt_tgsigqueueinfo, pid, tid, LEDGER_SIGNAL, &info);
}

static bool claim(struct ledger_header *header) {
    uint32_t step = __atomic_load_n(&header->snapshot_step, __ATOMIC_SEQ_CST);
    if (step != SNAPSHOT_IDLE && (!header->snapshot_owner || pid_is_alive(header->snapshot_owner)))
        return false;
    return __atomic_compare_exchange_n(&header->snapshot_step, &step, SNAPSHOT_CLAIMED, false,
                                       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void remote_release(struct ledger *ledger) {
    if (ledger->header->snapshot_owner != getpid()) return;
    ledger->header->snapshot_owner = 0;
    __atomic_store_n(&ledger->header->snapshot_step, SNAPSHOT_IDLE, __ATOMIC_SEQ_CST);
}

const char *remote_scan(struct ledger *ledger, const char *path, bool is_of_job, uint64_t patience_ns) {
    enum { RESEND_EVERY = 500, SCAN_PATIENCE_FACTOR = 60 };
    struct ledger_header *header = ledger->header;
    uint64_t deadline_ns = now_ns() + patience_ns;
    if (!ledger_header_is_sound(ledger)) return "it has overwritten its ledger";
    while (!claim(header)) {
        /* Whoever has the claim may be waiting for this very command, and its scan is fresh. */
        if (!path && __atomic_load_n(&header->snapshot_step, __ATOMIC_SEQ_CST) == SNAPSHOT_SCANNED)
            return NULL;
        if (now_ns() > deadline_ns) return "another snapshot is in progress";
        sleep_ns(MILLISECOND_NS);
    }
    header->snapshot_owner = getpid();
    header->snapshot_is_brief = false;
    header->snapshot_is_of_job = is_of_job;
    snprintf(header->snapshot_path, sizeof header->snapshot_path, "%s", path ? path : "");
    for (unsigned polls = 0; __atomic_load_n(&header->snapshot_step, __ATOMIC_SEQ_CST) == SNAPSHOT_CLAIMED;
         polls++) {
        bool is_scanning = header->scan_sequence & 1;
        const char *problem = NULL;
        if (!__atomic_load_n(&header->takes_signal, __ATOMIC_SEQ_CST) || header->ending != END_RUNNING ||
            !pid_is_alive(ledger->pid))
            problem = "it is starting or ending";
        else if (now_ns() > deadline_ns + (is_scanning ? SCAN_PATIENCE_FACTOR * patience_ns : 0))
            problem = "it does not answer; it may be stopped";
        if (problem) {
            remote_release(ledger);
            return problem;
        }
        if (polls % RESEND_EVERY == 0 && !is_scanning) send_request(ledger);
        sleep_ns(MILLISECOND_NS);
    }
    return NULL;
}
