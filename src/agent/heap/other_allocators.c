#include "agent/heap/other_allocators.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/growth/shutdown.h"
#include "agent/heap/allocator.h"
#include "agent/loader/exports.h"
#include "agent/loader/rebinding.h"

static const char *const family[] = {"malloc",   "calloc",        "realloc",           "reallocarray",
                                     "memalign", "aligned_alloc", "posix_memalign",    "valloc",
                                     "pvalloc",  "free",          "malloc_usable_size"};
static struct module agent, underneath;
struct range other_allocators_span;

static bool is_in_family(const char *name) {
    for (size_t i = 0; i < COUNT_OF(family); i++)
        if (strcmp(name, family[i]) == 0) return true;
    return false;
}

static struct {
    void *(*mallocx)(size_t, int);
    void *(*rallocx)(void *, size_t, int);
    size_t (*xallocx)(void *, size_t, size_t, int);
    size_t (*sallocx)(const void *, int);
    void (*dallocx)(void *, int);
    size_t (*nallocx)(size_t, int);
} real;

/* An arena of the program's own may hand out memory that the host can't write to, so it is not cleared. */
static size_t bytes_to_spare(size_t valid_bytes, int flags) {
    enum { ARENA_SHIFT = 20 };
    return flags >> ARENA_SHIFT ? SIZE_MAX : valid_bytes;
}

static void *hook_mallocx(size_t size, int flags) {
    static struct call call = {"mallocx", "dallocx", 0, 0};
    bool recording = agent_enter();
    void *block = real.mallocx(allocator_padded(size), flags);
    return recording ? heap_finish(CALLER, &call, block, size, bytes_to_spare(0, flags)) : block;
}

/* Like malloc_usable_size, these three keep quiet about spare room, since it would not be scanned. */
static size_t hook_sallocx(const void *block, int flags) {
    const uint32_t *entry = blocks_entry_at((uintptr_t)block);
    return entry ? blocks_decode(entry, (uintptr_t)block).size_bytes : real.sallocx(block, flags);
}

static size_t hook_nallocx(size_t size, int flags) {
    size_t rounded = real.nallocx(size, flags);
    return rounded && size ? size : rounded;
}

static size_t hook_xallocx(void *block, size_t size, size_t extra, int flags) {
    static struct call call = {"xallocx", "dallocx", 0, 0};
    bool recording = agent_enter();
    size_t old_size = hook_sallocx(block, 0),
           room = real.xallocx(block, allocator_padded(size), extra, flags);
    size_t new_size = room >= allocator_padded(size) ? size : old_size;
    if (new_size == old_size) {
        if (recording) agent_leave();
        return old_size;
    }
    if (recording) heap_hold_moving(block);
    heap_forget(block);
    if (recording) heap_finish(CALLER, &call, block, new_size, bytes_to_spare(old_size, flags));
    return new_size;
}

static void *hook_rallocx(void *old, size_t size, int flags) {
    static struct call call = {"rallocx", "dallocx", 0, 0};
    bool recording = agent_enter();
    size_t old_size = hook_sallocx(old, 0);
    if (recording) heap_hold_moving(old);
    heap_forget(old);
    void *moved = real.rallocx(old, allocator_padded(size), flags);
    if (recording)
        heap_finish(CALLER, &call, moved ? moved : old, moved ? size : old_size,
                    bytes_to_spare(old_size, flags));
    return moved;
}

static void hook_dallocx(void *block, int flags) {
    bool recording = agent_enter();
    if (recording) shutdown_before_release();
    heap_forget(block);
    real.dallocx(block, flags);
    if (recording) agent_leave();
}

/* The caller's size lacks the padding, and would send the block to the wrong size class. */
static void hook_sdallocx(void *block, size_t size, int flags) { hook_dallocx(block, flags); }

/* tc_malloc is another name for malloc, and tc_free_sized for a sized delete. */
static void *hook_of_alias(const struct module *module, const void *function) {
    static const char *const operators[] = {"_Znwm",
                                            "_ZnwmRKSt9nothrow_t",
                                            "_ZnwmSt11align_val_t",
                                            "_ZnwmSt11align_val_tRKSt9nothrow_t",
                                            "_ZdlPv",
                                            "_ZdlPvm",
                                            "_ZdlPvRKSt9nothrow_t",
                                            "_ZdlPvSt11align_val_t",
                                            "_ZdlPvmSt11align_val_t",
                                            "_ZdlPvSt11align_val_tRKSt9nothrow_t"};
    for (size_t i = 0; i < COUNT_OF(family) + COUNT_OF(operators); i++) {
        const char *name = i < COUNT_OF(family) ? family[i] : operators[i - COUNT_OF(family)];
        if (exports_find(module, name) == function) return exports_find(&agent, name);
    }
    return NULL;
}

static void *choose_hook(const struct module *module, const char *name, void *function) {
    static const struct {
        const char *name;
        void *hook;
    } own_calls[] = {{"mallocx", hook_mallocx}, {"rallocx", hook_rallocx},   {"xallocx", hook_xallocx},
                     {"sallocx", hook_sallocx}, {"dallocx", hook_dallocx},   {"sdallocx", hook_sdallocx},
                     {"nallocx", hook_nallocx}, {"tc_nallocx", hook_nallocx}};
    for (size_t i = 0; i < COUNT_OF(own_calls); i++)
        if (strcmp(name, own_calls[i].name) == 0) return own_calls[i].hook;
    if (strcmp(name, "tc_malloc_skip_new_handler") == 0) return exports_find(&agent, "malloc");
    return exports_find(&agent, name) ? NULL : hook_of_alias(module, function);
}

/* A sanitizer must see the true size and the true caller. free stays hooked, to notice unloaded modules. */
static void *choose_sanitizers(const struct module *module, const char *name, void *function) {
    return is_in_family(name) && strcmp(name, "free") != 0 ? exports_find(&underneath, name) : NULL;
}

#define SANITIZER_SYMBOL "__sanitizer_get_allocated_size"

void other_allocators_init(void) {
    if (!rebinding_describe((void *)other_allocators_init, &agent) ||
        !rebinding_describe((void *)allocator.malloc, &underneath) || underneath.bias == agent.bias ||
        exports_find(&underneath, "gnu_get_libc_version"))
        return;
    if (exports_find(&underneath, SANITIZER_SYMBOL)) return rebinding_apply(&agent, choose_sanitizers, true);
    other_allocators_span = underneath.span;
    real.mallocx = exports_find(&underneath, "mallocx");
    real.rallocx = exports_find(&underneath, "rallocx");
    real.xallocx = exports_find(&underneath, "xallocx");
    real.sallocx = exports_find(&underneath, "sallocx");
    real.dallocx = exports_find(&underneath, "dallocx");
    real.nallocx = exports_find(&underneath, "nallocx");
    rebinding_apply(&underneath, choose_hook, true);
}

bool other_allocators_is_sanitizer(void) {
    bool is_there = agent_dlsym(RTLD_DEFAULT, SANITIZER_SYMBOL);
    if (!is_there) dlerror();
    return is_there;
}

void *other_allocators_hook_for(void *handle, const char *name) {
    if (handle == RTLD_DEFAULT || handle == RTLD_NEXT || !is_in_family(name) || !agent_enter()) return NULL;
    agent_leave();
    void *found = agent_dlsym(handle, name);
    return found && found == agent_dlsym(RTLD_NEXT, name) ? exports_find(&agent, name) : NULL;
}
