/* operator new and delete. The C++ runtime's own, or a program's replacements, end in malloc and are left to
 * do their work. jemalloc's and tcmalloc's don't, so the agent stands in for those. */
#include <dlfcn.h>
#include <stdlib.h>

#include "agent/heap/allocator.h"

struct next_operator {
    const char *symbol;
    void *function;
    enum { UNRESOLVED, FORWARD, STAND_IN } mode;
};

static NOINLINE void resolve(struct next_operator *next) {
    bool entered = agent_enter();
    next->function = agent_dlsym(RTLD_NEXT, next->symbol);
    if (!next->function) dlerror();
    bool forward = next->function && !(entered && allocator_replacement_holds((uintptr_t)next->function));
    if (entered) agent_leave();
    STORE(next->mode, forward ? FORWARD : STAND_IN);
}

/* At start-up, for the reasons given at NEXT. */
#define NEXT_OPERATOR(symbol)                                                                                \
    HOT_DATA static struct next_operator next_##symbol = {#symbol, NULL, UNRESOLVED};                        \
    __attribute__((constructor)) static void resolve_##symbol(void) { resolve(&next_##symbol); }

ALWAYS_INLINE bool forwards(struct next_operator *next) {
    if (UNLIKELY(LOAD(next->mode) == UNRESOLVED)) resolve(next);
    return next->mode == FORWARD;
}

typedef void *new_function(size_t, uintptr_t, uintptr_t);
typedef void delete_function(void *, uintptr_t, uintptr_t);

/* The new-handler and std::bad_alloc are the C++ runtime's business, even one that a plugin loaded locally.
 */
static NOINLINE new_function *operator_for_failure(const struct next_operator *next) {
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    void *function = next->function;
    for (size_t i = 0; !function && i < COUNT_OF(runtimes); i++) {
        void *runtime = NEXT(dlopen)(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        if (runtime) function = agent_dlsym(runtime, next->symbol);
    }
    return function;
}

/* The arguments after the first are an alignment, a size or std::nothrow, and are passed on as they came. */
#define NEW(symbol, name, release, is_aligned, throws)                                                       \
    NEXT_OPERATOR(symbol)                                                                                    \
    EXPORT HOT_CODE void *symbol(size_t size, uintptr_t second, uintptr_t third) {                           \
        struct next_operator *next = &next_##symbol;                                                         \
        static struct call call = {name, release, 0, 0};                                                     \
        if (forwards(next)) return ((new_function *)next->function)(size, second, third);                    \
        void *block = heap_allocate(CALLER, &call, size, (is_aligned) ? second : 0);                         \
        if (LIKELY(block)) return block;                                                                     \
        new_function *retry = operator_for_failure(next);                                                    \
        if (!retry && (throws)) abort();                                                                     \
        return retry ? retry(size, second, third) : NULL;                                                    \
    }

#define DELETE(symbol)                                                                                       \
    NEXT_OPERATOR(symbol)                                                                                    \
    EXPORT HOT_CODE void symbol(void *block, uintptr_t second, uintptr_t third) {                            \
        struct next_operator *next = &next_##symbol;                                                         \
        if (forwards(next))                                                                                  \
            ((delete_function *)next->function)(block, second, third);                                       \
        else                                                                                                 \
            heap_free(CALLER, block);                                                                        \
    }

#define OPERATORS(new_prefix, delete_prefix, brackets)                                                       \
    NEW(new_prefix, "operator new" brackets, "delete" brackets, false, true)                                 \
    NEW(new_prefix##RKSt9nothrow_t, "operator new" brackets, "delete" brackets, false, false)                \
    NEW(new_prefix##St11align_val_t, "operator new" brackets, "delete" brackets, true, true)                 \
    NEW(new_prefix##St11align_val_tRKSt9nothrow_t, "operator new" brackets, "delete" brackets, true, false)  \
    DELETE(delete_prefix)                                                                                    \
    DELETE(delete_prefix##m)                                                                                 \
    DELETE(delete_prefix##RKSt9nothrow_t)                                                                    \
    DELETE(delete_prefix##St11align_val_t)                                                                   \
    DELETE(delete_prefix##mSt11align_val_t)                                                                  \
    DELETE(delete_prefix##St11align_val_tRKSt9nothrow_t)

OPERATORS(_Znwm, _ZdlPv, "")
OPERATORS(_Znam, _ZdaPv, "[]")
