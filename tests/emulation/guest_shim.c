/* Preloaded into each emulated program, after the agent. qemu hands execve to the host's kernel, which can't
 * run an Arm program, so these go through launch.c. Nothing here allocates. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "settings.h"

static size_t count_words(char *const *words) {
    size_t count = 0;
    while (words[count]) count++;
    return count;
}

#define DECLARE_LAUNCH(words, path, argv)                                                                    \
    char *words[count_words(argv) + 3];                                                                      \
    (words)[0] = LAUNCHER;                                                                                   \
    (words)[1] = (char *)(path);                                                                             \
    memcpy((words) + 2, argv, sizeof(words) - 2 * sizeof *(words))

static const char *search(const char *file, char path[PATH_MAX]) {
    const char *folders = getenv("PATH");
    if (!folders) folders = "/bin:/usr/bin";
    for (const char *end; !strchr(file, '/'); folders = end + 1) {
        end = strchrnul(folders, ':');
        snprintf(path, PATH_MAX, "%.*s/%s", (int)(end - folders), folders, file);
        if (access(path, X_OK) == 0 || !*end) return path;
    }
    return file;
}

int execve(const char *path, char *const argv[], char *const environment[]) {
    if (access(path, X_OK) != 0) return -1;
    DECLARE_LAUNCH(words, path, argv);
    return (int)syscall(SYS_execve, LAUNCHER, words, environment);
}

/* The agent's execve must not see the call a second time. */
static __typeof__(execve) own_execve __attribute__((alias("execve"), copy(execve)));

int execvpe(const char *file, char *const argv[], char *const environment[]) {
    return own_execve(search(file, (char[PATH_MAX]){0}), argv, environment);
}

int execvp(const char *file, char *const argv[]) { return execvpe(file, argv, environ); }
int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }

static __typeof__(posix_spawn) *real_spawn;

__attribute__((constructor)) static void find_real_spawn(void) {
    real_spawn = dlsym(RTLD_NEXT, "posix_spawn");
}

#define SPAWN(name, located)                                                                                 \
    int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,                        \
             const posix_spawnattr_t *attributes, char *const argv[], char *const environment[]) {           \
        const char *path = located;                                                                          \
        if (access(path, X_OK) != 0) return errno;                                                           \
        DECLARE_LAUNCH(words, path, argv);                                                                   \
        return real_spawn(pid, LAUNCHER, actions, attributes, words, environment);                           \
    }

SPAWN(posix_spawn, file)
SPAWN(posix_spawnp, search(file, (char[PATH_MAX]){0}))

/* With large pages the stack shares a mapping with its guard, and qemu lists both with the guard's rights. */
__attribute__((constructor)) static void open_stack_guard(void) {
    unsigned long stack_end = (getauxval(AT_EXECFN) | (PAGE_BYTES - 1)) + 1;
    if (PAGE_BYTES > 4096) mprotect((char *)stack_end - STACK_BYTES, PAGE_BYTES, PROT_READ | PROT_WRITE);
}
