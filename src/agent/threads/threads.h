/* Each thread's working memory, and what the scan must know of threads living and dead. */
#pragma once

#include "agent/unwind/memo.h"

/* More than Python allows by default. Of a deeper stack the innermost frames are kept, with a gap. */
enum { SCRIPT_MAX_FRAMES = 1024 };

/* A thread's last script stack, from the outermost frame. */
struct script_path {
    unsigned generation;
    bool is_reading; /* The thread is following Python's pointers. */
    size_t depth;
    uint32_t base; /* The stack that these frames continue, or 0. */
    uint32_t frames[SCRIPT_MAX_FRAMES], nodes[SCRIPT_MAX_FRAMES];
    uint32_t fresh[SCRIPT_MAX_FRAMES]; /* The stack being read, from the innermost frame. */
};

/* An answer of sites_of_call. Finding one afresh misses the cache three or four times. */
struct recent_site {
    uint32_t stack, script_stack, call, variant, generation;
    uint32_t site;
} __attribute__((aligned(32)));
enum { RECENT_SITES = 4096 };

struct thread {
    union ledger_counter *counters;
    struct memo memo;
    struct thread *next, *next_retired;
    int tid;
    bool is_nvidias, is_drivers;
    bool has_users_stack;
    uintptr_t frames_end;      /* Above this lie the thread's variables, or the process's arguments. */
    struct range signal_stack; /* So that a stack overflow still gets its scan. May be empty. */
    struct range programs_signal_stack;
    uint32_t site; /* Where it was made, until the thread has listed itself. See handles/thread_lives.h. */
    bool starts_detached;
    void *(*start)(void *);
    void *argument; /* A root until the thread has it. */
    struct script_path script_path;
    struct walk walk;
    struct recent_site recent_sites[RECENT_SITES];
};

/* glibc keeps the stacks of finished threads for reuse, old pointers and all. */
struct dead_stack {
    struct range span;
    const uintptr_t *anchor;
    const uintptr_t
        *variables; /* Where the descriptor points to the vector of its libraries' thread-local blocks. */
    int tid;
};

/* Gives the calling thread its tls.thread, if it was not made through the hook. Only from agent_start. */
void threads_attach(void);

/* For a thread that is made through the hook: its creator acquires a record, or NULL, and retires it if the
 * thread could not start. The thread itself binds it. All need a busy thread. */
struct thread *threads_acquire(void);
void threads_retire(struct thread *thread);
void threads_bind(struct thread *thread);

/* Fills in the calling thread's stack, and whether it is detached. That allocates, which crashes a static
 * ThreadSanitizer that has not yet met the thread. */
extern bool threads_under_sanitizer;
void threads_ask_for_stack(struct thread *thread);

/* Installs the calling thread's signal stack, unless the program has one. Safe anywhere. */
void threads_offer_signal_stack(struct thread *thread);

void threads_call_off_stack(void (*function)(void *), void *argument);

/* Calls a function that needs a few KiB of stack. A coroutine may not have them, nor a thread near the end of
 * its stack, so there it runs on the agent's signal stack. Needs agent_enter. */
ALWAYS_INLINE void threads_call_with_room(void (*function)(void *), void *argument) {
    enum { ROOM_BYTES = 16 << 10 };
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    struct range stack = tls.thread->walk.stack;
    if (LIKELY(sp >= stack.start + ROOM_BYTES && sp < stack.end)) return function(argument);
    threads_call_off_stack(function, argument);
}

/* Every record, in use or not. The list only grows, so it may be read anywhere. */
struct thread *threads_first(void);

/* Only with threads stopped. */
const struct dead_stack *threads_dead_stacks(size_t *count);
bool threads_stack_is_still_dead(const struct dead_stack *stack);

/* Calls `visit` on the stack of each thread, living or dead. Takes the lock unless threads are stopped, and
 * fails if a suspended thread has it. */
bool threads_each_stack(void (*visit)(struct range stack, void *state), void *state, bool are_stopped);

void threads_init(void);
void threads_reset_in_child(void);
