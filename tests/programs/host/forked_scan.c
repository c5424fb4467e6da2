/* forked_scan CASE: a child keeps what it makes in memory that it inherited, and loses one block. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "culeak.h"
#include "host.h"

enum { SLOTS = 1 << 15, NODES = 4000, NODE_BYTES = 3000, POOL_BYTES = 1 << 20 };

static void **table, **mapped, **nodes[NODES];

static NOINLINE void *keep(void) { return use(malloc(100)); }
static NOINLINE void lose(void) { use(malloc(777)); }

static void keep_everywhere(void) {
    table[SLOTS - 1] = keep();
    mapped[SLOTS - 1] = keep();
    /* Far apart, so that the memory between stays shared. Some nodes begin on a page that does. */
    for (int i = 0; i < NODES; i += 37) nodes[i][NODE_BYTES / sizeof(void *) - 1] = keep();
}

/* Its pages are shared again, for as long as the grandchild lives. */
static void fork_again(bool is_raw) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    if (is_raw ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork()) return;
    close(ends[1]);
    _exit(read(ends[0], ends, 1) != 0);
}

static NOINLINE void work(void) {
    keep_everywhere();
    if (is_case("in_place")) REQUIRE(use(realloc(mapped[0], 90)) == mapped[0]);
    if (is_case("piece")) culeak_pool_alloc(mapped[1], 64);
    lose();
    scrub_stack();
    if (is_case("grandchild") || is_case("raw_grandchild")) fork_again(is_case("raw_grandchild"));
}

static NOINLINE void set_up(void) {
    int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    table = calloc(SLOTS, sizeof *table);
    mapped = mmap(NULL, SLOTS * sizeof *mapped, protection, flags, -1, 0);
    for (int i = 0; i < NODES; i++) nodes[i] = calloc(1, NODE_BYTES);
    mapped[0] = malloc(100);
    mapped[1] = mmap(NULL, POOL_BYTES, protection, flags, -1, 0);
}

int main(int argc, char **argv) {
    int status = 1;
    read_arguments(argc, argv);
    set_up();
    scrub_stack();
    if (fork() == 0) work(), scrub_stack(), _exit(0);
    return wait(&status) < 0 || status != 0;
}
