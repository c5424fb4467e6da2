/* These hooks run in vfork children too, so they allocate only on the stack and take no lock. */
#include "agent/process/exec.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/os/ledger_writer.h"
#include "agent/process/endings.h"
#include "agent/scan/scan.h"

/* Variables that are lists, and must have an item of ours. */
static struct {
    const char *name, *item, *sign; /* A list that holds the sign is left alone. */
} lists[] = {{"LD_PRELOAD=", NULL, NULL}, {"ASAN_OPTIONS=", LEDGER_ASAN_OPTION, LEDGER_ASAN_OPTION}};

static const char *const carried_names[] = {LEDGER_FOLDER_VARIABLE "=",
                                            "NVTX_INJECTION64_PATH=", LEDGER_SAMPLE_VARIABLE "="};
static char carried[COUNT_OF(carried_names)][LEDGER_PATH_BYTES];

static const char *find_variable(char *const *environment, const char *name) {
    for (; environment && *environment; environment++)
        if (text_starts_with(*environment, name)) return *environment;
    return NULL;
}

void exec_init(void) {
    Dl_info self;
    filters_inherit(find_variable(environ, FILTERS_VARIABLE));
    if (!getenv(LEDGER_FOLDER_VARIABLE) || !dladdr((void *)exec_init, &self)) return;
    lists[0].item = self.dli_fname;
    lists[0].sign = path_file_name(self.dli_fname);
    for (size_t i = 0; i < COUNT_OF(carried); i++) {
        const char *variable = find_variable(environ, carried_names[i]);
        if (variable && strlen(variable) < sizeof carried[i]) os_put_text(carried[i], variable);
    }
}

/* A script may give a variable a default, as in ${LD_PRELOAD:-libjemalloc.so}, so a shell is shown the lists
 * as the user had them. It starts programs through the hooks, which put our items back. Others may not: Go
 * doesn't. */
void exec_hide_from_shell(void) {
    const char *program = ledger->program ? path_file_name(ledger_at(ledger->program)) : NULL;
    if (!lists[0].item || !text_is_one_of(program, "sh dash bash zsh ksh* mksh tcsh fish busybox")) return;
    char **kept = environ;
    for (char **entry = environ; entry && *entry; entry++) {
        char *variable = *entry;
        for (size_t i = 0; variable && i < COUNT_OF(lists); i++) {
            size_t name_length = strlen(lists[i].name);
            if (!text_starts_with(variable, lists[i].name) ||
                !text_starts_with(variable + name_length, lists[i].item))
                continue;
            const char *rest = variable + name_length + strlen(lists[i].item);
            char *shorter = *rest == ':' ? os_map(strlen(variable)) : NULL;
            if (shorter) os_put_text(os_put_text(shorter, lists[i].name), rest + 1);
            if (shorter || !*rest) variable = shorter;
        }
        if (variable) *kept++ = variable;
    }
    if (kept) *kept = NULL;
}

/* An empty folder name leaves a program unwatched on purpose, as the pytest plugin does with culeak itself.
 */
static bool is_excused(char *const *environment) {
    const char *folder = find_variable(environment, LEDGER_FOLDER_VARIABLE "=");
    return folder && !folder[sizeof LEDGER_FOLDER_VARIABLE];
}

static size_t most_entries(char *const *environment) {
    size_t count = COUNT_OF(lists) + COUNT_OF(carried) + 2; /* With the filters, and the end. */
    for (; environment && *environment; environment++) count++;
    return count;
}

/* The bytes that with_agent needs. */
static size_t room_for(char *const *environment) {
    size_t size_bytes = most_entries(environment) * sizeof(char *);
    for (size_t i = 0; lists[0].item && i < COUNT_OF(lists); i++) {
        const char *variable = find_variable(environment, lists[i].name);
        size_bytes += strlen(variable ? variable : lists[i].name) + strlen(lists[i].item) + 2;
    }
    return size_bytes;
}

/* Adds the new entry if the old one is NULL. */
static void replace(char **entries, size_t *count, const char *old, char *new) {
    size_t at = 0;
    while (at < *count && entries[at] != old) at++;
    *count += at == *count;
    entries[at] = new;
}

static char **with_agent(char *const *environment, void *room) {
    if (!lists[0].item || is_excused(environment)) return (char **)environment;
    char **result = room, *text = (char *)(result + most_entries(environment));
    size_t count = 0;
    for (; environment && environment[count]; count++) result[count] = environment[count];
    bool is_changed = false;
    for (size_t i = 0; i < COUNT_OF(carried); i++) {
        if (!*carried[i] || find_variable(environment, carried_names[i])) continue;
        result[count++] = carried[i];
        is_changed = true;
    }
    const char *filters = filters_variable(), *known_filters = find_variable(environment, FILTERS_VARIABLE);
    if (filters && !text_is(filters, known_filters)) {
        replace(result, &count, known_filters, (char *)filters);
        is_changed = true;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const char *variable = find_variable(environment, lists[i].name);
        if (variable && strstr(variable, lists[i].sign)) continue;
        replace(result, &count, variable, text);
        text = os_put_text(os_put_text(text, lists[i].name), lists[i].item);
        if (variable) text = os_put_text(os_put_text(text, ":"), variable + strlen(lists[i].name));
        text++;
        is_changed = true;
    }
    result[count] = NULL;
    return is_changed ? result : (char **)environment;
}
#define WITH_AGENT(environment) with_agent(environment, alloca(room_for(environment)))

static struct ledger_spawn *record_spawn(int pid, const char *path, uint64_t time_ns) {
    ledger_ref ref = *agent_recording ? ledger_allocate(sizeof(struct ledger_spawn)) : 0;
    if (!ref) return NULL;
    struct ledger_spawn *spawn = ledger_at(ref);
    *spawn = (struct ledger_spawn){LOAD(ledger->spawns), ledger_add_text(path), pid, 0, time_ns};
    while (!__atomic_compare_exchange_n(&ledger->spawns, &spawn->next, ref, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
        continue;
    return spawn;
}

/* A parent may end before its child has run at all, and the command must know to wait for it. */
EXPORT pid_t fork(void) {
    uint64_t time_ns = os_now_ns();
    pid_t child = NEXT(fork)();
    if (child > 0) record_spawn(child, "", time_ns);
    return child;
}

/* libc's own would fork and end the parent where no hook sees it. */
EXPORT int daemon(int keeps_folder, int keeps_streams) {
    pid_t child = fork();
    if (child > 0) _exit(0);
    if (child < 0 || setsid() < 0) return -1;
    if (!keeps_folder) OS_PROGRAMS_CALL(SYS_chdir, "/");
    if (keeps_streams) return 0;
    int null = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; null >= 0 && stream <= STDERR_FILENO; stream++) dup2(null, stream);
    if (null > STDERR_FILENO) close(null);
    return null < 0 ? -1 : 0;
}

/* Shells try each folder of the PATH in turn, and a scan for each would be wasted. */
static bool may_succeed(const char *path) {
    return !strchr(path, '/') || OS_CALL(SYS_faccessat, AT_FDCWD, path, X_OK) != -ENOENT;
}

#define EXEC(path, call)                                                                                     \
    SCAN_SAVE_REGISTERS();                                                                                   \
    if (!may_succeed(path)) return call;                                                                     \
    endings_before_exec(scan_live_sp());                                                                     \
    struct ledger_spawn *spawn = record_spawn(os_pid(), path, os_now_ns());                                  \
    int result = call;                                                                                       \
    if (spawn) spawn->failed = true;                                                                         \
    endings_exec_failed();                                                                                   \
    return result

EXPORT int execve(const char *path, char *const argv[], char *const environment[]) {
    EXEC(path, NEXT(execve)(path, argv, WITH_AGENT(environment)));
}

EXPORT int execvpe(const char *file, char *const argv[], char *const environment[]) {
    EXEC(file, NEXT(execvpe)(file, argv, WITH_AGENT(environment)));
}

EXPORT int fexecve(int fd, char *const argv[], char *const environment[]) {
    EXEC("a program given by descriptor", NEXT(fexecve)(fd, argv, WITH_AGENT(environment)));
}

static int exec_at(int folder, const char *path, char *const argv[], char *const environment[], int flags) {
    errno = (int)-OS_PROGRAMS_CALL(SYS_execveat, folder, path, argv, environment, flags);
    return -1;
}

EXPORT int execveat(int folder, const char *path, char *const argv[], char *const environment[], int flags) {
    EXEC(*path == '/' ? path : path_file_name(path),
         exec_at(folder, path, argv, WITH_AGENT(environment), flags));
}

EXPORT int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }
EXPORT int execvp(const char *file, char *const argv[]) { return execvpe(file, argv, environ); }

#define EXEC_LIST(name, exec, environment)                                                                   \
    EXPORT int name(const char *path, const char *first, ...) {                                              \
        va_list list;                                                                                        \
        size_t count = 1;                                                                                    \
        va_start(list, first);                                                                               \
        for (const char *argument = first; argument; count++) argument = va_arg(list, char *);               \
        va_end(list);                                                                                        \
        char **argv = alloca(count * sizeof *argv);                                                          \
        argv[0] = (char *)first;                                                                             \
        va_start(list, first);                                                                               \
        for (size_t i = 1; i < count; i++) argv[i] = va_arg(list, char *);                                   \
        char **variables = environment;                                                                      \
        va_end(list);                                                                                        \
        return exec(path, argv, variables);                                                                  \
    }

/* The headers promise that `first` is not null, though programs pass it. */
#pragma GCC diagnostic ignored "-Wnonnull-compare"
EXEC_LIST(execl, execve, environ)
EXEC_LIST(execlp, execvpe, environ)
EXEC_LIST(execle, execve, va_arg(list, char **))

#define SPAWN(name)                                                                                          \
    EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,                 \
                    const posix_spawnattr_t *attributes, char *const argv[], char *const environment[]) {    \
        pid_t child = 0;                                                                                     \
        uint64_t time_ns = os_now_ns();                                                                      \
        int error = NEXT(name)(&child, path, actions, attributes, argv, WITH_AGENT(environment));            \
        if (!error && !is_excused(environment)) record_spawn(child, path, time_ns);                          \
        if (!error && pid) *pid = child;                                                                     \
        return error;                                                                                        \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

static char *put_quoted(char *end, const char *text) {
    end = os_put_text(end, " '");
    for (; *text; text++) end = os_put_text(end, *text == '\'' ? "'\\''" : (char[]){*text, '\0'});
    return os_put_text(end, "'");
}

/* system and popen spawn from inside libc, with `environ`, which other threads may be using. So if the
 * program took the agent out of it, the shell is told to put it back. Returns NULL if the command can run as
 * it is. */
static char *command_with_agent(const char *command) {
    char **own = environ, **needed = WITH_AGENT(own);
    if (!command || needed == own) return NULL;
    const char *variables[COUNT_OF(lists) + COUNT_OF(carried) + 1];
    variables[COUNT_OF(variables) - 1] = filters_variable();
    for (size_t i = 0; i + 1 < COUNT_OF(variables); i++)
        variables[i] =
            find_variable(needed, i < COUNT_OF(lists) ? lists[i].name : carried_names[i - COUNT_OF(lists)]);
    size_t length = strlen(command);
    for (size_t i = 0; i < COUNT_OF(variables); i++) length += variables[i] ? strlen(variables[i]) : 0;
    char *wrapped = os_map(4 * length + 64), *end = wrapped;
    if (!wrapped) return NULL;
    end = os_put_text(end, "export");
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (variables[i]) end = put_quoted(end, variables[i]);
    os_put_text(put_quoted(os_put_text(end, "; exec /bin/sh -c"), command), " sh");
    return wrapped;
}

EXPORT int system(const char *command) {
    char *wrapped = command_with_agent(command);
    int status = NEXT(system)(wrapped ? wrapped : command);
    os_unmap(wrapped);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    char *wrapped = command_with_agent(command);
    FILE *stream = NEXT(popen)(wrapped ? wrapped : command, mode);
    os_unmap(wrapped);
    return stream;
}
