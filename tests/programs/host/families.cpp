/* Loses one block by each allocating call, and checks that the calls still behave. */
#include <malloc.h>

#include <cerrno>
#include <new>

#include "host.h"

static const std::align_val_t wide{256};
static volatile size_t too_much = SIZE_MAX / 2;

static void *aligned(void *block, size_t alignment) {
    REQUIRE(block && (uintptr_t)use(block) % alignment == 0);
    return block;
}

static void *filled(size_t size) { return use(memset(malloc(size), 'x', size)); }

static void *still_filled(void *block) {
    REQUIRE(block && memcmp(block, "xxxxxxxx", 8) == 0);
    return block;
}

#define BY_C(name, allocation)                                                                               \
    static NOINLINE void by_##name() { drop(allocation); }
#define BY_NEW(name, allocation, release)                                                                    \
    static NOINLINE void by_##name() {                                                                       \
        void *block = use(allocation);                                                                       \
        if (clean) (release);                                                                                \
    }

BY_C(malloc, malloc(101))
BY_C(calloc, calloc(2, 51))
BY_C(realloc_null, realloc(use(nullptr), 103))
BY_C(realloc_larger, still_filled(realloc(filled(8), 104000)))
BY_C(realloc_smaller, still_filled(realloc(filled(5000), 105)))
BY_C(reallocarray, still_filled(reallocarray(filled(8), 2, 53)))
BY_C(aligned_alloc, aligned(aligned_alloc(64, 128), 64))
BY_C(memalign, aligned(memalign(512, 108), 512))
BY_C(valloc, aligned(valloc(109), getpagesize()))
BY_C(pvalloc, aligned(pvalloc(65536), getpagesize()))
BY_C(empty, malloc(0))
BY_C(huge, malloc(1100 << 20))
BY_C(strdup, strdup("eleven long"))
BY_NEW(new, operator new(201), operator delete(block))
BY_NEW(new_sized, operator new(202), operator delete(block, 202))
BY_NEW(new_nothrow, operator new(203, std::nothrow), operator delete(block, std::nothrow))
BY_NEW(new_aligned, aligned(operator new(204, wide), 256), operator delete(block, wide))
BY_NEW(new_aligned_sized, operator new(205, wide), operator delete(block, 205, wide))
BY_NEW(new_aligned_nothrow, operator new(206, wide, std::nothrow), operator delete(block, wide, std::nothrow))
BY_NEW(array, operator new[](301), operator delete[](block))
BY_NEW(array_sized, operator new[](302), operator delete[](block, 302))
BY_NEW(array_nothrow, operator new[](303, std::nothrow), operator delete[](block, std::nothrow))
BY_NEW(array_aligned, aligned(operator new[](304, wide), 256), operator delete[](block, wide))
BY_NEW(array_aligned_sized, operator new[](305, wide), operator delete[](block, 305, wide))
BY_NEW(array_aligned_nothrow, operator new[](306, wide, std::nothrow),
                              operator delete[](block, wide, std::nothrow))

static NOINLINE void by_posix_memalign() {
    void *block;
    REQUIRE(posix_memalign(&block, 128, 107) == 0);
    drop(aligned(block, 128));
}

static NOINLINE void by_asprintf() {
    char *text;
    REQUIRE(asprintf(&text, "%d", 123456) == 6);
    drop(text);
}

static NOINLINE void by_failed_realloc() {
    void *block = malloc(110);
    REQUIRE(realloc(use(block), too_much) == nullptr);
    drop(block);
}

static int handler_calls;

static NOINLINE void check_failures() {
    void *block;
    errno = 0;
    REQUIRE(use(malloc(too_much)) == nullptr && errno == ENOMEM);
    REQUIRE(use(calloc(too_much, 4)) == nullptr);
    REQUIRE(use(reallocarray(nullptr, too_much, 4)) == nullptr);
    REQUIRE(posix_memalign(&block, 3, 8) == EINVAL);
    REQUIRE(use(operator new(too_much, std::nothrow)) == nullptr);
    std::set_new_handler([] {
        if (++handler_calls == 2) std::set_new_handler(nullptr);
    });
    try {
        use(operator new(too_much));
        REQUIRE(false);
    } catch (const std::bad_alloc &) {
        REQUIRE(handler_calls == 2);
    }
}

static NOINLINE void check_successes() {
    free(filled(400));
    char *zeroed = (char *)use(calloc(1, 400));
    for (int i = 0; i < 400; i++) REQUIRE(zeroed[i] == 0);
    REQUIRE(malloc_usable_size(zeroed) >= 400);
    use(memset(zeroed, 'x', malloc_usable_size(zeroed)));
    errno = EDOM;
    free(zeroed);
    free(use(nullptr));
    free(use(malloc(10)));
    REQUIRE(errno == EDOM);
    free(realloc(filled(10), 0));
}

static void *volatile neighbours[50];

/* jemalloc packs these 8 bytes apart. */
static NOINLINE void by_tiny_blocks() {
    for (int i = 0; i < 100; i++) {
        void *block = calloc(1, 8);
        if (i % 2)
            drop(block);
        else
            neighbours[i / 2] = block;
    }
}

int main(int argc, char **argv) {
    read_arguments(argc, argv);
    check_failures();
    check_successes();
    void (*const calls[])() = {by_malloc,
                               by_calloc,
                               by_realloc_null,
                               by_realloc_larger,
                               by_realloc_smaller,
                               by_reallocarray,
                               by_posix_memalign,
                               by_aligned_alloc,
                               by_memalign,
                               by_valloc,
                               by_failed_realloc,
                               by_empty,
                               by_huge,
                               by_strdup,
                               by_asprintf,
                               by_new,
                               by_new_sized,
                               by_new_nothrow,
                               by_new_aligned,
                               by_new_aligned_sized,
                               by_new_aligned_nothrow,
                               by_array,
                               by_array_sized,
                               by_array_nothrow,
                               by_array_aligned,
                               by_array_aligned_sized,
                               by_array_aligned_nothrow,
                               by_tiny_blocks};
    for (auto call : calls) call();
    /* jemalloc has no pvalloc, and cannot free glibc's. */
    if (!is_case("jemalloc")) by_pvalloc();
    return 0;
}
