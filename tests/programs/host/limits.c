/* Goes up to one of the agent's fixed limits, and without `clean` past it. Also builds as a library. */
#include <culeak.h>
#include <dlfcn.h>

#include "agent/growth/nvtx.h"
#include "host.h"

void descend(int frames);

#ifdef LIBRARY
NOINLINE void descend(int frames) { // NOLINT(misc-no-recursion): the depth is the point.
    if (frames)
        descend(frames - 1);
    else
        free(use(malloc(1)));
    use(NULL);
}

#ifdef CROWDED
/* Sets up what looks like libstdc++'s emergency pool, amid more of a constructor's blocks than are listed. */
static void *others[1200];
static volatile struct { size_t *first_free, *start, size; } pool;

__attribute__((constructor)) static void construct(void) {
    for (int i = 0; i < 600; i++) others[i] = use(malloc(2000));
    pool.first_free = pool.start = malloc(72000);
    pool.start[0] = pool.size = 72000;
    pool.start[1] = 0;
    for (int i = 600; i < 1200; i++) others[i] = use(malloc(2000));
    use(others);
}
#endif
#else
enum { NAMES = 48, SITE_BITS = 10, RANGE_DEPTH = 16 };

static void *kept[1 << SITE_BITS];

static void mark_numbered(int number) {
    culeak_mark((char[]){(char)('a' + number / 26), (char)('a' + number % 26), 0});
}

static void names(void) {
    for (int i = 0; i < NAMES; i++) mark_numbered(i);
    for (int i = 0; !clean && i < 100; i++) {
        kept[i] = use(malloc(1 << 20));
        culeak_mark(i % 2 ? "request" : "reply");
    }
}

/* Each path through the two calls is a site. */
static NOINLINE void toggle(int index, int bits) { // NOLINT(misc-no-recursion): bounded by `bits`.
    if (bits) {
        toggle(index * 2, bits - 1);
        toggle(index * 2 + 1, bits - 1);
    } else {
        void *old = kept[index];
        kept[index] = old ? NULL : malloc(8);
        free(old);
    }
    use(kept);
}

static void history(void) {
    for (int i = 0; i < (clean ? 10 : 120) * NAMES; i++) {
        toggle(0, SITE_BITS);
        mark_numbered(i % NAMES);
    }
}

static void *nvtx_calls[NVTX_POP + 1], **nvtx_slots[NVTX_POP + 1];

static int get_function_table(int module, void ****table, unsigned *count) {
    for (int i = 0; i <= NVTX_POP; i++) nvtx_slots[i] = &nvtx_calls[i];
    *table = nvtx_slots;
    *count = NVTX_POP + 1;
    return module == NVTX_MODULE_CORE;
}

static const void *get_table(uint32_t id) {
    static const struct nvtx_callbacks callbacks = {sizeof callbacks, get_function_table};
    return &callbacks;
}

static void ranges(void) {
    int (*inject)(const void *(*)(uint32_t)) = dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2");
    REQUIRE(inject && inject(get_table));
    int (*push)(const char *) = nvtx_calls[NVTX_PUSH_A], (*pop)(void) = nvtx_calls[NVTX_POP];
    for (int i = 0; i < RANGE_DEPTH + !clean; i++) push("range");
    while (pop() > 0) continue;
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    if (is_case("names")) names();
    if (is_case("history")) history();
    if (is_case("ranges")) ranges();
    if (is_case("stack")) descend(clean ? 2000 : 2100);
    return 0;
}
#endif
