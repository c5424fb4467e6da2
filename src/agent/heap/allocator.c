#include "agent/heap/allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "agent/heap/other_allocators.h"
#include "agent/heap/sampling.h"

enum { BOOTSTRAP_BYTES = 64 << 10, BOOTSTRAP_ALIGNMENT = 16 };
static _Alignas(BOOTSTRAP_ALIGNMENT) char bootstrap_pool[BOOTSTRAP_BYTES];
static size_t bootstrap_used;
HOT_DATA struct range allocator_bootstrap_span = {(uintptr_t)bootstrap_pool,
                                                  (uintptr_t)bootstrap_pool + BOOTSTRAP_BYTES};

static void *bootstrap_memalign(size_t alignment, size_t size_bytes) {
    if (alignment < BOOTSTRAP_ALIGNMENT) alignment = BOOTSTRAP_ALIGNMENT;
    if (size_bytes > BOOTSTRAP_BYTES || alignment > BOOTSTRAP_BYTES) return NULL;
    size_t taken = size_bytes + alignment + sizeof(size_t), end = ADD(bootstrap_used, taken);
    if (end > BOOTSTRAP_BYTES) return NULL;
    size_t *block = (size_t *)(((uintptr_t)bootstrap_pool + end - size_bytes) & -alignment);
    block[-1] = size_bytes;
    return block;
}

static void *bootstrap_malloc(size_t size_bytes) { return bootstrap_memalign(0, size_bytes); }
static void *bootstrap_calloc(size_t count, size_t size_bytes) {
    return bootstrap_malloc(count * size_bytes);
}
static void *bootstrap_realloc(void *block, size_t size_bytes) {
    return block ? NULL : bootstrap_malloc(size_bytes);
}
static void bootstrap_free(void *block) {}

static int bootstrap_posix_memalign(void **block, size_t alignment, size_t size_bytes) {
    return (*block = bootstrap_memalign(alignment, size_bytes)) ? 0 : ENOMEM;
}

size_t allocator_bootstrap_size(const void *block) {
    return range_holds(allocator_bootstrap_span, (uintptr_t)block) ? ((const size_t *)block)[-1] : 0;
}

/* dlsym itself may allocate, before the real functions are known. */
HOT_DATA struct allocator allocator = {
    bootstrap_malloc,   bootstrap_calloc,         bootstrap_realloc, bootstrap_memalign,
    bootstrap_memalign, bootstrap_posix_memalign, bootstrap_free,    32};

uintptr_t allocator_first_break;

void allocator_init(void) {
    allocator_first_break = (uintptr_t)OS_CALL(SYS_brk, 0);
    struct allocator next = {
        agent_dlsym(RTLD_NEXT, "malloc"),        agent_dlsym(RTLD_NEXT, "calloc"),
        agent_dlsym(RTLD_NEXT, "realloc"),       agent_dlsym(RTLD_NEXT, "memalign"),
        agent_dlsym(RTLD_NEXT, "aligned_alloc"), agent_dlsym(RTLD_NEXT, "posix_memalign"),
        agent_dlsym(RTLD_NEXT, "free"),          32};
    /* tcmalloc defines __libc_malloc too, so ask where a function that only glibc has lies. */
    Dl_info of_malloc, of_libc;
    bool is_glibc = dladdr((void *)next.malloc, &of_malloc) &&
                    dladdr(agent_dlsym(RTLD_NEXT, "gnu_get_libc_version"), &of_libc) &&
                    of_malloc.dli_fbase == of_libc.dli_fbase;
    if (is_glibc) next.smallest_request_bytes = 24; /* Its header makes up the 32. */
    allocator = next;
}

bool allocator_replacement_holds(uintptr_t address) { return range_holds(other_allocators_span, address); }

void allocator_check_interposed(void) {
    /* Compare by effect: a program that is not position-independent gives malloc an address of its own. */
    void *(*first_malloc)(size_t) = agent_dlsym(RTLD_DEFAULT, "malloc");
    void (*first_free)(void *) = agent_dlsym(RTLD_DEFAULT, "free");
    if (modules_find((uintptr_t)first_malloc) == modules_find((uintptr_t)allocator_init)) return;
    uint32_t sites_before = ledger_last(LEDGER_SITES);
    agent_leave();
    first_free(first_malloc(sampling_below_bytes + 1));
    if (agent_enter() && ledger_last(LEDGER_SITES) == sites_before)
        agent_gap(GAP_OWN_ALLOCATOR, other_allocators_is_sanitizer()
                                         ? "it is a sanitizer's, so leave host leaks to LeakSanitizer"
                                         : NULL);
}
