#include "agent/attach/heap_hooks.h"

#include <dlfcn.h>

#include "agent/heap/allocator.h"
#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"

enum { GRANULE_BYTES = 1 << BLOCK_GRANULE_BITS };

THREAD_LOCAL bool heap_hooks_ignore_thread;

static struct module libc, underneath;
static bool is_programs_own;
static size_t (*usable_size)(void *);

/* The shadow table needs blocks 32 bytes apart, and only glibc's allocator keeps all of them so. */
static size_t least_bytes;

/* A block that was freed past the hooks is known by the next one in its place. These are all the records that
 * the new one could overwrite, or take part of. */
static void forget_overlapped(uintptr_t start, size_t size_bytes) {
    uintptr_t granule = start & -(uintptr_t)GRANULE_BYTES,
              end = granule + (size_bytes < BLOCK_SIZE_FOLLOWS ? GRANULE_BYTES : 2 * GRANULE_BYTES);
    for (uintptr_t at = granule - GRANULE_BYTES; at < end; at += GRANULE_BYTES) {
        const struct block_window *window = blocks_window(at);
        const uint32_t *entry = window ? &window->entries[blocks_entry_index(at)] : NULL;
        if (!entry || !blocks_is_start(LOAD(*entry))) continue;
        struct block old = blocks_decode(entry, at);
        if (at >= granule || old.address + old.size_bytes > start) heap_forget((void *)old.address);
    }
}

/* Without its bounds, each page of a stack is probed. libc may hold the lock that the question takes. */
static NOINLINE void learn_stack(struct caller caller) {
    static THREAD_LOCAL bool has_asked;
    if (has_asked || range_holds(libc.span, caller_pc(caller))) return;
    has_asked = true;
    threads_ask_for_stack(tls.thread);
}

ALWAYS_INLINE void *note(struct caller caller, struct call *call, void *block, size_t size_bytes) {
    if (!*agent_recording || !block || size_bytes < least_bytes || heap_hooks_ignore_thread || !agent_enter())
        return block;
    if (UNLIKELY(!tls.thread->walk.stack.end)) learn_stack(caller);
    forget_overlapped((uintptr_t)block, size_bytes);
    return heap_finish(caller, call, block, size_bytes, size_bytes);
}

/* Small blocks that were never recorded can't be told from earlier ones, so they don't count. */
static void count_if_earlier(void *block) {
    if (heap_hooks_ignore_thread || tls.busy || blocks_entry_at((uintptr_t)block)) return;
    size_t size_bytes = usable_size(block);
    if (size_bytes > least_bytes) ADD(ledger->attachment.earlier.host_bytes, size_bytes);
}

/* The record goes first: once freed, the address may be another thread's. */
static void forget(void *block) {
    if (!*agent_recording || !block) return;
    count_if_earlier(block);
    heap_forget(block);
}

static void *hook_malloc(size_t size) {
    static struct call call = {"malloc", "free", 0, 0};
    return note(CALLER, &call, allocator.malloc(size), size);
}

static void *hook_calloc(size_t count, size_t size) {
    static struct call call = {"calloc", "free", 0, 0};
    return note(CALLER, &call, allocator.calloc(count, size), count * size);
}

static void *hook_realloc(void *old, size_t size) {
    static struct call call = {"realloc", "free", 0, 0};
    forget(old);
    return note(CALLER, &call, allocator.realloc(old, size), size);
}

static void *hook_memalign(size_t alignment, size_t size) {
    static struct call call = {"memalign", "free", 0, 0};
    return note(CALLER, &call, allocator.memalign(alignment, size), size);
}

static void *hook_aligned_alloc(size_t alignment, size_t size) {
    static struct call call = {"aligned_alloc", "free", 0, 0};
    return note(CALLER, &call, allocator.aligned_alloc(alignment, size), size);
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size) {
    static struct call call = {"posix_memalign", "free", 0, 0};
    int error = allocator.posix_memalign(block, alignment, size);
    if (!error) note(CALLER, &call, *block, size);
    return error;
}

static void hook_free(void *block) {
    if (!*agent_recording || !block) return allocator.free(block);
    count_if_earlier(block);
    heap_free(CALLER, block);
}

/* The list of modules lasts from one attachment to the next, so unloading is noticed in between too. A forked
 * child's locks may be held for good. */
static void hook_loaders_free(void *block) {
    if (block && ledger->pid == os_pid()) {
        bool was_busy = tls.busy;
        tls.busy = true;
        modules_notice_free(block);
        tls.busy = was_busy;
    }
    if (*agent_recording) heap_forget(block);
    allocator.free(block);
}

/* The C++ runtime's operators end in malloc, but those of jemalloc and tcmalloc don't. The arguments after
 * the first are passed on as they came. */
#define OPERATORS(NEW, DELETE, new, delete, brackets)                                                        \
    NEW(new, brackets)                                                                                       \
    NEW(new##RKSt9nothrow_t, brackets)                                                                       \
    NEW(new##St11align_val_t, brackets)                                                                      \
    NEW(new##St11align_val_tRKSt9nothrow_t, brackets)                                                        \
    DELETE(delete, brackets)                                                                                 \
    DELETE(delete##m, brackets)                                                                              \
    DELETE(delete##RKSt9nothrow_t, brackets)                                                                 \
    DELETE(delete##St11align_val_t, brackets)                                                                \
    DELETE(delete##mSt11align_val_t, brackets)                                                               \
    DELETE(delete##St11align_val_tRKSt9nothrow_t, brackets)
#define EACH_OPERATOR(NEW, DELETE)                                                                           \
    OPERATORS(NEW, DELETE, _Znwm, _ZdlPv, "") OPERATORS(NEW, DELETE, _Znam, _ZdaPv, "[]")

#define NEW(symbol, brackets)                                                                                \
    static void *(*real##symbol)(size_t, uintptr_t, uintptr_t);                                              \
    static void *hook##symbol(size_t size, uintptr_t second, uintptr_t third) {                              \
        static struct call call = {"operator new" brackets, "delete" brackets, 0, 0};                        \
        return note(CALLER, &call, real##symbol(size, second, third), size);                                 \
    }
#define DELETE(symbol, brackets)                                                                             \
    static void (*real##symbol)(void *, uintptr_t, uintptr_t);                                               \
    static void hook##symbol(void *block, uintptr_t second, uintptr_t third) {                               \
        forget(block);                                                                                       \
        real##symbol(block, second, third);                                                                  \
    }
EACH_OPERATOR(NEW, DELETE)

#define FUNCTION_ROW(name) {#name, hook_##name, (void **)&allocator.name},
#define OPERATOR_ROW(symbol, brackets) {#symbol, hook##symbol, (void **)&real##symbol},
// clang-format off
static const struct {
    const char *name;
    void *hook, **real;
} rows[] = {
    FUNCTION_ROW(malloc) FUNCTION_ROW(calloc) FUNCTION_ROW(realloc) FUNCTION_ROW(memalign)
    FUNCTION_ROW(aligned_alloc) FUNCTION_ROW(posix_memalign) FUNCTION_ROW(free)
    EACH_OPERATOR(OPERATOR_ROW, OPERATOR_ROW)
};
// clang-format on

void heap_hooks_init(void) {
    rebinding_describe(agent_dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc);
    rebinding_describe((void *)allocator.malloc, &underneath);
    usable_size = exports_find(&underneath, "malloc_usable_size");
    /* A sanitizer must see the true caller. */
    is_programs_own = range_holds(underneath.span, (uintptr_t)_r_debug.r_map->l_ld) || !usable_size ||
                      exports_find(&underneath, "__sanitizer_get_allocated_size");
    if (underneath.span.start == libc.span.start) return;
    least_bytes = GRANULE_BYTES;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        void *function = *rows[i].real ? NULL : agent_dlsym(RTLD_NEXT, rows[i].name);
        if (range_holds(underneath.span, (uintptr_t)function)) *rows[i].real = function;
    }
    dlerror();
}

void heap_hooks_check(void) {
    if (is_programs_own) agent_gap(GAP_OWN_ALLOCATOR, NULL);
}

bool heap_hooks_is_allocator(const struct module *module) {
    return module->span.start == underneath.span.start && module->span.start != libc.span.start &&
           !range_holds(module->span, (uintptr_t)_r_debug.r_map->l_ld);
}

void *heap_hooks_find(const struct module *module, const char *name, void **real) {
    if (range_holds(module->span, _r_debug.r_brk)) {
        *real = allocator.free;
        return strcmp(name, "free") == 0 ? hook_loaders_free : NULL;
    }
    for (size_t i = 0; !is_programs_own && i < COUNT_OF(rows); i++)
        if (*name == *rows[i].name && strcmp(name, rows[i].name) == 0 && (*real = *rows[i].real))
            return rows[i].hook;
    return NULL;
}
