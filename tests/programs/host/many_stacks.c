/* With LIBRARY, a library that allocates from thousands of stacks: as it is loaded, and on a thread of its
 * own. Without, `many_stacks LIBRARY COUNT` has it do so between snapshots. */
#include <dlfcn.h>
#include <pthread.h>

#include "culeak.h"
#include "host.h"

#ifdef LIBRARY
enum { PATH_BITS = 14, MOST_BLOCKS = 1 << 15, PER_MARK = 400 };

void *blocks[MOST_BLOCKS];
static int block_count;

static void descend(int path, int bits);
static NOINLINE void left(int path, int bits) { descend(path, bits), use(blocks); }
static NOINLINE void right(int path, int bits) { descend(path, bits), use(&block_count); }

static NOINLINE void descend(int path, int bits) {
    if (bits)
        (path & 1 ? left : right)(path >> 1, bits - 1);
    else
        blocks[block_count++] = use(malloc(200));
    use(blocks);
}

__attribute__((constructor)) static void construct(void) {
    const char *count = getenv("CONSTRUCTED");
    for (int path = 0; count && path < atoi(count); path++) descend(path, PATH_BITS);
}

void *fill(void *count) {
    const char *marks = getenv("MARKS");
    for (int path = 0; path < *(int *)count; path++) {
        descend(path, PATH_BITS);
        if (marks && *marks == '1' && path % PER_MARK == PER_MARK - 1) culeak_mark("batch");
    }
    return NULL;
}
#else
static void fill_on_thread(void *library, int count) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, (void *(*)(void *))dlsym(library, "fill"), &count) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    REQUIRE(library);
    fill_on_thread(library, atoi(argv[2]));
    REQUIRE(culeak_snapshot("before.db") == 0);
    fill_on_thread(library, 2);
    ((void **)dlsym(library, "blocks"))[500] = NULL;
    scrub_stack();
    return culeak_snapshot("after.db");
}
#endif
