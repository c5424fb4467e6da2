/* Loses 111 bytes, then starts a child or a new image that loses 222. Each prints its pid. */
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include "host.h"

static NOINLINE void parent_leak(void) { drop(malloc(111)); }
static NOINLINE void child_leak(void) { drop(malloc(222)); }

static void be_child(void) {
    child_leak();
    scrub_stack();
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    exit(0);
}

static void await(pid_t child) {
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *churn(void *unused) {
    for (;;) free(use(malloc(64)));
    return unused;
}

/* A lock that is held across one of these forks would hang the child. */
static void fork_among_threads(void) {
    pthread_t thread;
    for (int i = 0; i < 2; i++) REQUIRE(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) be_child();
        await(child);
    }
}

static void replace_image(char **words) {
    char *no_variables[] = {NULL};
    if (is_case("execv") || is_case("fork-exec")) execv(words[0], words);
    if (is_case("execve")) execve(words[0], words, no_variables);
    if (is_case("execvp")) execvp(words[0], words);
    if (is_case("execvpe")) execvpe(words[0], words, no_variables);
    if (is_case("execl")) execl(words[0], words[0], words[1], words[2], NULL);
    if (is_case("execlp")) execlp(words[0], words[0], words[1], words[2], NULL);
    if (is_case("execle")) execle(words[0], words[0], words[1], words[2], NULL, no_variables);
    if (is_case("fexecve")) fexecve(fileno(fopen(words[0], "re")), words, no_variables);
    if (is_case("clearenv") && clearenv() == 0) execv(words[0], words);
}

static void start_child(char **words) {
    char *no_variables[] = {NULL};
    char line[4200];
    snprintf(line, sizeof line, "'%s' %s %s", words[0], words[1], words[2]);
    pid_t child = 0;
    if (is_case("fork") || is_case("fork-exec")) {
        child = fork();
        if (child == 0 && is_case("fork")) be_child();
        if (child == 0) replace_image(words);
    } else if (is_case("vfork")) {
        child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): the call under test */
        if (child == 0) {
            execve(words[0], words, no_variables);
            _exit(70);
        }
    } else if (is_case("posix_spawn")) {
        REQUIRE(posix_spawn(&child, words[0], NULL, NULL, words, no_variables) == 0);
    } else if (is_case("posix_spawnp")) {
        REQUIRE(posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0);
    } else if (is_case("system")) {
        REQUIRE(system(line) == 0);
    } else if (is_case("popen")) {
        REQUIRE(pclose(popen(line, "w")) == 0);
    }
    if (child) await(child);
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("child")) be_child();
    if (is_case("failed-exec")) REQUIRE(execl("/nonexistent", "nonexistent", NULL) == -1);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    if (is_case("close-all")) {
        for (int file = 0; file < 1024; file++) close(file);
        REQUIRE(chdir("/") == 0);
    }
    parent_leak();
    scrub_stack();

    char *words[] = {argv[0], "child", clean ? "clean" : "faulty", NULL};
    if (is_case("fork-among-threads")) fork_among_threads();
    if (!is_case("fork-exec")) replace_image(words);
    start_child(words);
    return 0;
}
