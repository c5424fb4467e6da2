#include "record/launch.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/ledger.h"
#include "base/files.h"
#include "catalog/makers.h"

const char *launch_find(struct arena *arena, const char *name) {
    if (strchr(name, '/')) return access(name, F_OK) == 0 || errno == EACCES ? name : NULL;
    const char *unrunnable = NULL, *folders = getenv("PATH");
    if (!folders) folders = "/bin:/usr/bin";
    for (const char *end; *name; folders = end + 1) {
        end = strchrnul(folders, ':');
        const char *path =
            arena_format(arena, "%.*s%s%s", (int)(end - folders), folders, end == folders ? "" : "/", name);
        struct stat status;
        bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
        if (is_file && access(path, X_OK) == 0) return path;
        if (is_file && !unrunnable) unrunnable = path;
        if (!*end) break;
    }
    return unrunnable;
}

static bool read_elf(const char *path, Elf64_Ehdr *elf, bool *has_interpreter) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_elf = fd >= 0 && pread(fd, elf, sizeof *elf, 0) == sizeof *elf &&
                  memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0;
    Elf64_Phdr header;
    *has_interpreter = false;
    for (size_t i = 0; is_elf && i < elf->e_phnum; i++)
        if (pread(fd, &header, sizeof header, (off_t)(elf->e_phoff + i * sizeof header)) == sizeof header &&
            header.p_type == PT_INTERP)
            *has_interpreter = true;
    if (fd >= 0) close(fd);
    return is_elf;
}

const char *launch_obstacle(const char *path) {
    struct stat status;
    Elf64_Ehdr elf, own;
    bool is_dynamic, own_is_dynamic;
    if (!read_elf(path, &elf, &is_dynamic)) return NULL;
    if (stat(path, &status) == 0 &&
        (status.st_mode & S_ISUID || (status.st_mode & S_ISGID && status.st_mode & S_IXGRP)))
        return "is setuid or setgid, and the loader won't let culeak into such a program. Run a copy without "
               "that bit";
    if (read_elf("/proc/self/exe", &own, &own_is_dynamic) &&
        (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != own.e_machine))
        return "is built for another kind of processor than culeak";
    if (!is_dynamic && maker_of_module(path) != MAKER_LOADER)
        return "is statically linked, so culeak can't be loaded into it. Link it dynamically";
    return NULL;
}

int launch_check(const char *name) {
    SCRATCH_ARENA(arena);
    const char *path = launch_find(&arena, name);
    struct stat status;
    if (!path) return fail("cannot run %s: no such program was found", name), STATUS_NOT_FOUND;
    errno = EISDIR;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode) || access(path, X_OK) != 0)
        return fail("cannot run %s: %s", name, strerror(errno)), STATUS_CANNOT_RUN;
    char *start = file_read(&arena, path, 256);
    if (start && start[0] == '#' && start[1] == '!') {
        start += 2 + strspn(start + 2, " \t");
        start[strcspn(start, " \t\n")] = '\0';
        path = start;
    }
    const char *problem = launch_obstacle(path);
    return problem ? fail("%s %s", path, problem), STATUS_CULEAK_FAILED : 0;
}

/* LD_PRELOAD is split at spaces and colons, so an agent whose path has any is reached by a link. */
static const char *preloadable(struct arena *arena, const char *agent, const char *ledger_folder) {
    if (!strpbrk(agent, " :")) return agent;
    const char *link = arena_format(arena, "%s/%s", ledger_folder, path_file_name(agent));
    if (!strpbrk(link, " :") && symlink(agent, link) == 0) return link;
    fail("neither culeak's own path nor TMPDIR can be preloaded from, since both have a space or a colon");
    return NULL;
}

static void prepend(struct arena *arena, const char *variable, const char *item) {
    const char *old = getenv(variable);
    setenv(variable, old && *old ? arena_format(arena, "%s:%s", item, old) : item, true);
}

static void prepare_for_scripts(void) {
    /* Python's own allocator would hide its small objects in arenas. */
    if (getenv("CULEAK_ALL_SCRIPT_FRAMES")) setenv("PYTHONMALLOC", "malloc", false);
    if (!getenv("CULEAK_NO_POOLING")) return;
    setenv("XLA_PYTHON_CLIENT_ALLOCATOR", "platform", true);
    setenv("TF_GPU_ALLOCATOR", "cuda_malloc", true);
}

static void prepare_environment(struct arena *arena, const char *agent, const char *ledger_folder) {
    prepend(arena, "LD_PRELOAD", agent);
    prepend(arena, "ASAN_OPTIONS", LEDGER_ASAN_OPTION);
    setenv(LEDGER_FOLDER_VARIABLE, ledger_folder, true);
    setenv("NVTX_INJECTION64_PATH", agent, false); /* A profiler may have set it. */
}

/* Whoever writes to the program must see the pipe break when the program closes it. */
static void let_go_of_input(void) {
    struct stat input;
    if (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode)) return;
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null >= 0) dup2(null, STDIN_FILENO), close(null);
}

int launch_start(struct child *child, char *const *command, const char *ledger_folder) {
    static const int passed_on[] = {SIGHUP,   SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM,
                                    SIGWINCH, SIGXCPU, SIGCHLD, SIGPWR,  SIGIO,   SIGPROF, SIGVTALRM};
    SCRATCH_ARENA(arena);
    const char *agent = file_of_installation(&arena, "libculeak-agent.so");
    int errors[2];
    if (!agent || !(agent = preloadable(&arena, agent, ledger_folder))) return STATUS_CULEAK_FAILED;
    if (pipe2(errors, O_CLOEXEC) != 0)
        return fail("cannot start %s: %s", command[0], strerror(errno)), STATUS_CULEAK_FAILED;

    *child = (struct child){0};
    sigset_t old_mask;
    sigemptyset(&child->awaited);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) sigaddset(&child->awaited, passed_on[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++) sigaddset(&child->awaited, number);
    sigprocmask(SIG_BLOCK, &child->awaited, &old_mask);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL); /* If it were ignored, the status would be lost. */
    int error = 0;
    if ((child->pid = fork()) == 0) {
        prepare_environment(&arena, agent, ledger_folder);
        prepare_for_scripts();
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &old_mask, NULL);
        execvp(command[0], command);
        error = errno;
        _exit(write(errors[1], &error, sizeof error) < 0);
    }
    if (child->pid < 0) error = errno;
    close(errors[1]);
    if (child->pid > 0 && read(errors[0], &error, sizeof error) > 0) waitpid(child->pid, NULL, 0);
    close(errors[0]);
    let_go_of_input();
    /* A closed pipe or a file size limit must give an error, and not end the command. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!error) return child->witness = witness_start(), 0;
    fail("cannot run %s: %s", command[0], strerror(error));
    return child->pid < 0 ? STATUS_CULEAK_FAILED : error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

/* A program that suspends itself, as editors and shells do, must give the prompt back. The user's shell waits
 * for culeak alone, so culeak stops too, if it is the job in the foreground. */
static void stop_along(const struct child *child, int number) {
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (terminal < 0) return;
    pid_t foreground = tcgetpgrp(terminal), group = getpgid(child->pid);
    close(terminal);
    if (getpgrp() != getpid() || getsid(0) == getpid() || (foreground != getpid() && foreground != group))
        return;
    /* After Ctrl-Z, which stops both, `fg` may have reached culeak first. */
    siginfo_t change = {0};
    sleep_ns(20 * MILLISECOND_NS);
    if (waitid(P_PID, (id_t)child->pid, &change, WCONTINUED | WEXITED | WNOHANG | WNOWAIT) != 0 ||
        change.si_pid)
        return;
    raise(number);
    kill(group == getpid() ? child->pid : -group, SIGCONT);
}

void launch_wait(struct child *child, uint64_t duration_ns) {
    siginfo_t info;
    int number = sigtimedwait(&child->awaited, &info, &(struct timespec){0, (long)duration_ns});
    if (child->has_ended) return;
    /* The terminal signals the whole process group, so the program already has those. A hang-up may be sent
     * to the session's leader alone. One from the program itself was meant for its group or its parent. */
    bool is_ours_alone = number > 0 && (info.si_code <= 0 ? info.si_pid != child->pid
                                                          : number == SIGHUP && getsid(0) == getpid());
    if (number > 0 && number != SIGCHLD) {
        bool has_reached_child = witness_got(&child->witness, number) && getpgid(child->pid) == getpgrp();
        if (is_ours_alone && !has_reached_child) kill(child->pid, number);
    }
    int status;
    if (waitpid(child->pid, &status, WNOHANG | WUNTRACED) != child->pid) return;
    if (WIFSTOPPED(status)) return stop_along(child, WSTOPSIG(status));
    child->wait_status = status;
    child->has_ended = true;
    witness_end(&child->witness);
}
