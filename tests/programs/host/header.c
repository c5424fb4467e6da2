/* Uses culeak.h, and prints whether it runs under culeak. */
#include "culeak.h"
#include "host.h"

char *volatile arena;

static NOINLINE void *make_inner(void) { return use(malloc(30)); }

static NOINLINE void make_singleton(void) {
    void **singleton = calloc(1, 200);
    singleton[0] = make_inner();
    if (is_case("ignore")) culeak_ignore(singleton);
    use(singleton);
}

static NOINLINE void take_piece(void) {
    char *piece = arena + 1024;
    culeak_pool_alloc(piece, 100);
    if (clean) culeak_pool_free(piece);
}

static NOINLINE void before_snapshot(void) { use(malloc(111)); }
static NOINLINE void after_snapshot(void) { use(malloc(222)); }

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    errno = EDOM;
    int running = culeak_is_running();
    culeak_mark("start");
    REQUIRE(errno == EDOM);
    printf("%d\n", running);

    if (is_case("ignore") || is_case("no-ignore")) make_singleton();
    if (is_case("pool")) {
        arena = calloc(1, 4096);
        take_piece();
    }
    if (is_case("nonsense")) {
        culeak_ignore(NULL);
        culeak_ignore(&running);
        culeak_pool_free(NULL);
        culeak_mark("");
    }
    if (is_case("snapshot")) {
        before_snapshot();
        scrub_stack();
        errno = EDOM;
        int status = culeak_snapshot(argv[2]);
        REQUIRE(errno == EDOM);
        printf("%d\n", status);
        after_snapshot();
    }
    return 0;
}
