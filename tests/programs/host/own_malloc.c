/* An allocator inside the executable, which no preloaded library can replace. */
#include "host.h"

static _Alignas(16) char arena[16 << 20];
static size_t used_bytes;

NOINLINE void *malloc(size_t size) {
    size_t start = __atomic_fetch_add(&used_bytes, (size + 31) & ~(size_t)15, __ATOMIC_RELAXED);
    return size < sizeof arena && start < sizeof arena - size ? arena + start : NULL;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
    void *block = malloc(size);
    return block && old ? memmove(block, old, size) : block;
}

void free(void *block) { (void)block; }

int main(void) { return use(malloc(1000)) == NULL; }
