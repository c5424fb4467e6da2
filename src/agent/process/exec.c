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

#define PRELOAD "LD_PRELOAD="

static const char *agent_path;
static const char *const carried_names[] = {LEDGER_FOLDER_VARIABLE "=", "NVTX_INJECTION64_PATH="};
static char carried[COUNT_OF(carried_names)][LEDGER_PATH_BYTES];

static const char *find_variable(char *const *environment, const char *name) {
    for (; environment && *environment; environment++)
        if (text_starts_with(*environment, name)) return *environment;
    return NULL;
}

void exec_init(void) {
    Dl_info self;
    if (!getenv(LEDGER_FOLDER_VARIABLE) || !dladdr((void *)exec_init, &self)) return;
    agent_path = self.dli_fname;
    for (size_t i = 0; i < COUNT_OF(carried); i++) {
        const char *variable = find_variable(environ, carried_names[i]);
        if (variable && strlen(variable) < sizeof carried[i]) os_put_text(carried[i], variable);
    }
}

/* An empty folder name leaves a program unwatched on purpose, as the pytest plugin does with culeak itself.
 */
static bool is_excused(char *const *environment) {
    const char *folder = find_variable(environment, LEDGER_FOLDER_VARIABLE "=");
    return folder && !folder[sizeof LEDGER_FOLDER_VARIABLE];
}

static bool lacks_agent(const char *preload) {
    return !preload || !strstr(preload, path_file_name(agent_path));
}

/* The bytes that with_agent needs. */
static size_t room_for(char *const *environment) {
    size_t count = COUNT_OF(carried) + 2;
    for (char *const *variable = environment; variable && *variable; variable++) count++;
    const char *preload = find_variable(environment, PRELOAD);
    return count * sizeof(char *) + sizeof PRELOAD + 1 + (agent_path ? strlen(agent_path) : 0) +
           (preload ? strlen(preload) : 0);
}

static char **with_agent(char *const *environment, void *room) {
    if (!agent_path || is_excused(environment)) return (char **)environment;
    const char *preload = find_variable(environment, PRELOAD);
    char **result = room;
    size_t count = 0;
    for (char *const *variable = environment; variable && *variable; variable++)
        if (*variable != preload || !lacks_agent(preload)) result[count++] = *variable;
    size_t unchanged_count = count;
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        if (*carried[i] && !find_variable(environment, carried_names[i])) result[count++] = carried[i];
    if (lacks_agent(preload)) {
        char *text = (char *)&result[count + 2], *end = os_put_text(os_put_text(text, PRELOAD), agent_path);
        if (preload) os_put_text(os_put_text(end, ":"), preload + strlen(PRELOAD));
        result[count++] = text;
    }
    result[count] = NULL;
    return count == unchanged_count ? (char **)environment : result;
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
    errno = (int)-OS_CALL(SYS_execveat, folder, path, argv, environment, flags);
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
    const char *variables[COUNT_OF(carried) + 1] = {find_variable(needed, PRELOAD)};
    for (size_t i = 0; i < COUNT_OF(carried); i++) variables[i + 1] = find_variable(needed, carried_names[i]);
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
