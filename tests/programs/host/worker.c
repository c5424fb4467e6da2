/* worker FAULT LINKS: meets a fault, then goes on with work of every sort and prints "done". It loses one
 * block, and keeps a chain of others, each from a stack of its own and each held only by the one after it. */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "refusals.h"

enum { FAULT_AFTER_LINKS = 10 };

static void *volatile chain;

static NOINLINE void add_link(unsigned path) {
    if (path == 1) {
        void **link = malloc(24);
        REQUIRE(link);
        *link = chain;
        chain = link;
    } else if (path & 1) {
        add_link(path >> 1);
        __asm__ volatile("nop");
    } else {
        add_link(path >> 1);
        __asm__ volatile("");
    }
}

static NOINLINE void lose_early(void) { use(malloc(1000)); }

static void *use_memory(void *unused) {
    void *block = use(realloc(malloc(100), 4 << 20));
    void *pages = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(block && pages != MAP_FAILED && munmap(pages, 1 << 20) == 0);
    free(block);
    return unused;
}

static void use_thread_and_child(void) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, use_memory, NULL) == 0 && pthread_join(thread, NULL) == 0);
    int status;
    pid_t child = fork();
    if (child == 0) _exit(use_memory(NULL) != NULL);
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void take_most_of_limit(void) {
    enum { LIMIT_MIB = 400, TAKEN_MIB = 280 };
    static void *pieces[TAKEN_MIB];
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT_MIB << 20, LIMIT_MIB << 20}) == 0);
    for (int i = 0; i < TAKEN_MIB; i++) REQUIRE((pieces[i] = malloc(1 << 20)));
    for (int i = 0; i < TAKEN_MIB; i++) free(pieces[i]);
    memset(use(pieces), 0, sizeof pieces);
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

static void meet_fault(void) {
    if (is_case("idle-thread")) REQUIRE(pthread_create(&(pthread_t){0}, NULL, idle, NULL) == 0);
    if (is_case("greedy")) take_most_of_limit();
    if (is_case("no-mappings")) refuse_agents_mappings();
    if (is_case("no-descriptors")) REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    if (is_case("no-file-size")) REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    if (is_case("waits")) REQUIRE(dprintf(STDOUT_FILENO, "waiting\n") > 0 && getchar() == 'g');
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    REQUIRE(argc == 3);
    lose_early();
    for (int number = 1; number <= atoi(argv[2]); number++) {
        add_link(number);
        if (number == FAULT_AFTER_LINKS) meet_fault();
    }
    use_thread_and_child();
    scrub_stack();
    puts("done");
    return 3;
}
