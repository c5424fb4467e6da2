/* System calls, memory and locks. Nothing here touches errno or can be cancelled, and all but the locks are
 * safe in a signal handler and with threads stopped. */
#pragma once

#include <sys/syscall.h>

#include "agent/os/arch.h"
#include "agent/os/filters.h"
#include "agent/os/macros.h"

#define OS_CALL_(function, number, a, b, c, d, e, f, ...)                                                    \
    function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* Returns the result, or minus the error number. A call that the program's seccomp filter would punish fails.
 */
#define OS_CALL(...) OS_CALL_(filters_call, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
/* For a call that the program itself has asked for. */
#define OS_PROGRAMS_CALL(...) OS_CALL_(arch_syscall, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

enum { OS_EPOLL_PWAIT2 = 441 }; /* Older headers lack its name. */

struct range {
    uintptr_t start, end;
};

static inline bool range_holds(struct range range, uintptr_t address) {
    return address - range.start < range.end - range.start;
}

static inline int os_pid(void) { return (int)OS_CALL(SYS_getpid); }
static inline int os_tid(void) { return (int)OS_CALL(SYS_gettid); }
static inline void os_close(int fd) { OS_CALL(SYS_close, fd); }
static inline void os_advise(void *start, size_t size_bytes, int advice) {
    OS_CALL(SYS_madvise, start, size_bytes, advice);
}

size_t os_page_bytes(void);
uint64_t os_limit(int resource);
uint64_t os_now_ns(void);
uint64_t os_cpu_ns(void);
void os_sleep_us(long microseconds);
int os_open(const char *path, int flags);
bool os_is_readable(uintptr_t address);
bool os_thread_exists(int tid);
void os_wait(int *word, int expected);
void os_wake(int *word);

/* Sends a signal to the calling thread. */
void os_raise(int signal);

/* Sends LEDGER_SIGNAL with this request to one thread. */
bool os_send_request(int tid, int request);

/* Blocks every signal, the scan's too. Returns the mask to restore. */
uint64_t os_block_signals(void);
void os_restore_signals(uint64_t mask);

/* Reads up to capacity - 1 bytes and adds a NUL. Returns the length, or -1. */
long os_read_file(const char *path, char *buffer, size_t capacity);

/* These append at `end`, add a NUL and return its place. */
char *os_put_text(char *end, const char *text);
char *os_put_number(char *end, uint64_t number);

/* The lower of `ulimit -v` and `ulimit -d`, or RLIM_INFINITY. The agent maps at most a quarter of it. */
uint64_t os_memory_limit(void);

/* Set once the program has asked for MCL_FUTURE. */
extern bool os_future_is_locked;

/* Zeroed memory that the scan knows to be the agent's. NULL on failure. */
void *os_map(size_t size_bytes);
void *os_map_file(int fd, size_t size_bytes, int protection, int flags);
void os_unmap(void *start);
void os_shrink(void *start, size_t kept_bytes);

/* The agent's mappings, some of them empty. The generation changes whenever one comes or goes. */
const struct range *os_regions(size_t *count);
unsigned os_regions_generation(void);

/* An array that grows, and moves, in memory of the agent's own. */
struct vector {
    void *items;
    size_t count, capacity_bytes;
};
bool vector_reserve(struct vector *vector, size_t size_bytes);
void vector_free(struct vector *vector);

/* Returns the new item, uninitialised, or NULL. */
ALWAYS_INLINE void *vector_push(struct vector *vector, size_t item_bytes) {
    size_t needed = (vector->count + 1) * item_bytes;
    if (UNLIKELY(needed > vector->capacity_bytes) && !vector_reserve(vector, needed)) return NULL;
    return (char *)vector->items + vector->count++ * item_bytes;
}

/* memmove for whole words. ThreadSanitizer watches libc's, and can't see the agent's locks. */
void os_move_words(void *to, const void *from, size_t size_bytes);

/* Sorts items that begin with a uintptr_t key. qsort may allocate. */
void os_sort(void *items, size_t count, size_t item_bytes);

/* How many of such sorted items have a key of at most `key`. */
ALWAYS_INLINE size_t os_count_up_to(const void *items, size_t count, size_t item_bytes, uintptr_t key) {
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool above = *(const uintptr_t *)((const char *)items + (low + half) * item_bytes) <= key;
        low = above ? low + half + 1 : low;
        count = above ? count - half - 1 : half;
    }
    return low;
}

struct lock {
    int state;
};
void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

/* Gives back whatever this thread holds, when it will never return to the code that took it. */
void lock_release_all(void);

/* Waits for the present holder to let go, and returns true if a few seconds go by first. */
bool lock_is_stuck(struct lock *lock);
