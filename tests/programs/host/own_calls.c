/* own_calls jemalloc|tcmalloc_minimal [clean]: loses blocks of the calls that only that allocator has. */
#include "host.h"

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int), *tc_malloc(size_t), *tc_new(size_t);
WEAK void sdallocx(void *, size_t, int), tc_free_sized(void *, size_t), tc_delete(void *);

static NOINLINE void use_jemalloc(void) {
    void *first = use(mallocx(501, 0)), *grown = use(rallocx(malloc(502), 5020, 0)),
         *plain = use(malloc(503));
    if (clean) sdallocx(first, 501, 0), free(grown), sdallocx(plain, 503, 0);
}

static NOINLINE void use_tcmalloc(void) {
    void *first = use(tc_malloc(601)), *second = use(tc_new(602));
    if (clean) tc_free_sized(first, 601), tc_delete(second);
}

/* 64 bytes are a size class, so the agent's padding moves such a block into the next one. */
static NOINLINE void free_with_size(void) {
    for (int i = 0; i < 1000; i++) {
        void *block = use(malloc(64));
        is_case("jemalloc") ? sdallocx(block, 64, 0) : tc_free_sized(block, 64);
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    is_case("jemalloc") ? use_jemalloc() : use_tcmalloc();
    free_with_size();
    scrub_stack();
    return 0;
}
