/* launch PATH ARGV0 ARGS...: does what the kernel of an Arm machine would do for execve. It is a static
 * program of the host's, so that the guest's LD_PRELOAD can't disturb it. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "settings.h"

enum { MAX_ADDED_WORDS = 16, HEAD_BYTES = 256 };

static char *join(const char *first, const char *second) {
    char *text;
    if (asprintf(&text, "%s%s", first, second) < 0) abort();
    return text;
}

/* As qemu does for open. */
static char *in_root(char *path) {
    char *own = join(GUEST_ROOT, path);
    if (*path == '/' && access(own, F_OK) == 0) return own;
    free(own);
    return path;
}

static void read_head(const char *path, char head[HEAD_BYTES]) {
    memset(head, 0, HEAD_BYTES);
    int fd = open(path, O_RDONLY);
    if (fd >= 0 && read(fd, head, HEAD_BYTES - 1) < 0) *head = '\0';
    if (fd >= 0) close(fd);
}

static char *guest_preload(void) {
    const char *given = getenv("LD_PRELOAD");
    if (!given || !*given) return "LD_PRELOAD=" GUEST_SHIM;
    char *setting = join("LD_PRELOAD=", given);
    return strstr(given, GUEST_SHIM) ? setting : join(setting, ":" GUEST_SHIM);
}

int main(int argc, char **argv) {
    _Alignas(Elf64_Ehdr) char head[HEAD_BYTES], line[HEAD_BYTES];
    char *path = in_root(argv[1]), **words = calloc((size_t)argc + MAX_ADDED_WORDS, sizeof *words);
    char **arguments = memcpy(words + MAX_ADDED_WORDS, argv + 2, (size_t)(argc - 2) * sizeof *argv);
    read_head(path, line);
    if (strncmp(line, "#!", 2) == 0) {
        line[strcspn(line, "\n")] = '\0';
        char *interpreter = strtok(line + 2, " "), *option = strtok(NULL, "");
        arguments[0] = path;
        if (option) *--arguments = option;
        *--arguments = interpreter;
        path = in_root(interpreter);
    }
    read_head(path, head);
    if (((Elf64_Ehdr *)head)->e_machine == EM_AARCH64) {
        char *emulator[] = {EMULATOR, "-E", guest_preload(), "-0", arguments[0], path};
        size_t count = sizeof emulator / sizeof *emulator;
        arguments = memcpy(arguments + 1 - count, emulator, sizeof emulator);
        path = emulator[0];
        setenv("LD_PRELOAD", HOST_SHIM, 1);
    } else {
        unsetenv("LD_PRELOAD");
    }
    execv(path, arguments);
    perror(path);
    free(words);
    return 127;
}
