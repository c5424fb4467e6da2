/* What every hook shares: start-up, the reentrancy guard and the way to report a gap.
 *
 * Lock order: scan, cycles, resources, mappings, threads, stacks, modules. A lock is taken only between
 * agent_enter and agent_leave, and no foreign code is called under one. The scan takes no lock but its own,
 * and a forked child resets them all, so fork takes none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/ledger.h"
#include "base/text.h"
#include "catalog/makers.h"
#include "model/kinds.h"

#define EXPORT __attribute__((visibility("default")))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), value, __ATOMIC_RELAXED)
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* What every allocation needs lies together, since a large program evicts it between one and the next. */
#define HOT_CODE __attribute__((hot))
#define HOT_DATA __attribute__((section("culeak_hot")))

struct thread;

struct agent_tls {
    struct thread *thread;
    volatile bool busy;     /* Inside the agent or the allocator: nested calls pass through. */
    volatile bool deferred; /* A signal waits for the tables to be consistent again. */
    bool is_abandoned;      /* Busy for good, so nothing is worth waiting for. */
    bool defer_stop, defer_snapshot;
    int defer_fatal;
    uint32_t under; /* The site of the CUDA handle being created. */
    const void *cuda_call;
    const char *volatile moving; /* A block that realloc has taken out of the table, and so a root. */
    volatile size_t moving_bytes;
    uintptr_t anchor; /* Tells the scan that a dead thread's stack has not been reused. */
};
extern THREAD_LOCAL struct agent_tls tls;

/* Nonzero while recording. It lies on a page that fork wipes, so any kind of fork leads to agent_enter_slowly
 * before the child can touch its parent's ledger. */
extern const volatile int *agent_recording;

/* The program's break before anything was allocated. */
extern uintptr_t agent_first_break;

/* Other libraries' constructors call the hooks before the agent's own has run. */
extern bool agent_is_constructed;

bool agent_enter_slowly(void);
void agent_raise_deferred(void);

/* Returns whether the caller should record. If so, tls.thread is set and agent_leave must follow. */
ALWAYS_INLINE bool agent_enter(void) {
    if (UNLIKELY(tls.busy || !tls.thread || !*agent_recording)) return agent_enter_slowly();
    tls.busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

ALWAYS_INLINE void agent_leave(void) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    tls.busy = false;
    if (UNLIKELY(tls.deferred)) agent_raise_deferred();
}

/* To be called where the thread leaves its frames for good. If a signal handler thereby tears it out of the
 * agent, this frees the other threads and reports the gap. Safe anywhere. */
void agent_leave_for_good(void);

/* Whether the heap may have blocks that were never recorded. Safe anywhere. */
bool agent_missed_blocks(void);

/* Whether the ledger is this process's own: false in a vfork child. Safe in a signal handler. */
bool agent_owns_ledger(void);

/* Safe anywhere. Only a gap's first detail is kept; it may be NULL. */
void agent_gap(enum gap gap, const char *detail);

/* The next definition of a libc function. All are looked up at start-up, since dlsym waits for the loader's
 * lock, frees the text that dlerror returned and is not safe in a signal handler. An earlier use looks for
 * itself. */
struct next_symbol {
    void *address;
    const char *name;
};
void *agent_next_symbol(void **cache, const char *name);
#define NEXT(function)                                                                                       \
    ({                                                                                                       \
        static struct next_symbol next_ __attribute__((section("culeak_next"), used)) = {NULL, #function};   \
        (__typeof__(&(function)))(LIKELY(next_.address) ? next_.address                                      \
                                                        : agent_next_symbol(&next_.address, #function));     \
    })

/* The real dlsym, called with the agent as its caller. */
void *agent_dlsym(void *handle, const char *name);
void *agent_real_dlsym(void);
