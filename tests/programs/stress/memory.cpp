/* Hazards of libraries and of mappings. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "host/host.h"
#include "stress/stress.h"

static void lose_in_plugin(const char *path, int flags) {
    void *library = dlopen(path, RTLD_NOW | flags);
    REQUIRE(library);
    lose_block_of(reinterpret_cast<void *(*)(size_t)>(dlsym(library, "plugin_allocate")));
    reinterpret_cast<void (*)(void *)>(dlsym(library, "plugin_release"))(malloc(48));
    REQUIRE(dlclose(library) == 0);
}

void reusing_addresses() {
    lose_in_plugin(run.plugins[0], 0);
    lose_in_plugin(run.plugins[1], 0);
}

void deep_binding() { lose_in_plugin(run.plugins[2], RTLD_DEEPBIND); }

/* Keeps the region itself reachable, by a list through its first word. */
static void **hold(void *region) {
    static void *first;
    *static_cast<void **>(region) = __atomic_exchange_n(&first, region, __ATOMIC_RELAXED);
    return static_cast<void **>(region);
}

void unreadable_pages() {
    size_t page_bytes = getpagesize(), page_words = page_bytes / sizeof(void *);
    void **block = hold(valloc(3 * page_bytes));
    block[2 * page_words] = keep_block();
    REQUIRE(mprotect(block + page_words, page_bytes, PROT_NONE) == 0);

    /* Reading past the end of a file is a bus error. */
    int file = memfd_create("short", MFD_CLOEXEC);
    REQUIRE(ftruncate(file, page_bytes) == 0);
    auto **mapping = hold(mmap(nullptr, 3 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0));
    REQUIRE(mapping != MAP_FAILED && close(file) == 0);
    mapping[1] = keep_block();
    lose_block();
}

void sparse_mapping() {
    const size_t size_bytes = size_t{64} << 30, words = size_bytes / sizeof(void *);
    void **mapping = hold(map_pages(size_bytes));
    mapping[words / 3] = keep_block();
    mapping[words - 1] = keep_block();
    lose_block();
}
