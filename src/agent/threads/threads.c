#include "agent/threads/threads.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "agent/os/ledger_writer.h"
#include "agent/threads/slabs.h"

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier): the loader's.

static struct lock lock;
static struct thread *threads, *retired;
static struct vector dead_stacks;
static pthread_key_t exit_key;
static bool has_exit_key;

struct thread *threads_first(void) {
    return LOAD(threads);
}

const struct dead_stack *threads_dead_stacks(size_t *count) {
    *count = dead_stacks.count;
    return dead_stacks.items;
}

bool threads_stack_is_still_dead(const struct dead_stack *stack) {
    return os_is_readable((uintptr_t)stack->anchor) && *stack->anchor == ~(uintptr_t)stack->anchor;
}

bool threads_each_stack(void (*visit)(struct range stack, void *state), void *state, bool are_stopped) {
    if (!are_stopped && lock_is_stuck(&lock)) return false;
    if (!are_stopped) lock_acquire(&lock);
    for (const struct thread *thread = threads; thread; thread = thread->next)
        if (thread->tid && !thread->has_users_stack) visit(thread->walk.stack, state);
    for (size_t i = 0; i < dead_stacks.count; i++)
        visit(((struct dead_stack *)dead_stacks.items)[i].span, state);
    if (!are_stopped) lock_release(&lock);
    return true;
}

static bool give_counters_locked(struct thread *thread) {
    struct ledger_thread record = {ledger_allocate(LEDGER_COUNTERS * sizeof *thread->counters)};
    thread->counters =
        record.counters && ledger_append(LEDGER_THREADS, &record) ? ledger_at(record.counters) : NULL;
    return thread->counters;
}

/* A retired thread goes on allocating in its last destructors, so its record is reused only once it is gone.
 */
struct thread *threads_acquire(void) {
    lock_acquire(&lock);
    struct thread **link = &retired;
    while (*link && (*link)->tid && os_thread_exists((*link)->tid)) link = &(*link)->next_retired;
    struct thread *thread = *link;
    if (!thread && (thread = slabs_take_locked())) {
        thread->next = threads;
        STORE(threads, thread);
        *link = thread;
    }
    if (thread && (thread->counters || give_counters_locked(thread)))
        *link = thread->next_retired;
    else
        thread = NULL;
    lock_release(&lock);
    if (thread) {
        thread->tid = 0;
        thread->is_nvidias = thread->is_drivers = thread->has_users_stack = false;
        thread->walk.stack = thread->programs_signal_stack = (struct range){0};
        thread->walk.depth = thread->frames_end = 0;
    }
    return thread;
}

static void remember_stack_locked(const struct thread *thread) {
    struct dead_stack *stacks = dead_stacks.items;
    size_t kept = 0;
    for (size_t i = 0; i < dead_stacks.count; i++) {
        struct range span = stacks[i].span;
        if (span.end <= thread->walk.stack.start || span.start >= thread->walk.stack.end)
            stacks[kept++] = stacks[i];
    }
    dead_stacks.count = kept;
    struct dead_stack *stack = vector_push(&dead_stacks, sizeof *stack);
    if (stack)
        *stack = (struct dead_stack){thread->walk.stack, &tls.anchor, arch_thread_vector_slot(), thread->tid};
    tls.anchor = ~(uintptr_t)&tls.anchor;
}

void threads_retire(struct thread *thread) {
    lock_acquire(&lock);
    if (thread->tid && !thread->has_users_stack && thread->walk.stack.end) remember_stack_locked(thread);
    thread->next_retired = retired;
    retired = thread;
    lock_release(&lock);
}

bool threads_under_sanitizer;

void threads_ask_for_stack(struct thread *thread) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
    void *start;
    size_t size_bytes;
    int state;
    if (pthread_attr_getstack(&attributes, &start, &size_bytes) == 0)
        thread->walk.stack = (struct range){(uintptr_t)start, (uintptr_t)start + size_bytes};
    if (pthread_attr_getdetachstate(&attributes, &state) == 0 && state == PTHREAD_CREATE_DETACHED)
        thread->starts_detached = true;
    pthread_attr_destroy(&attributes);
}

static void on_thread_exit(void *unused) {
    agent_leave_for_good();
    if (!agent_enter()) return;
    /* One that libc started could not be asked for its stack until now. */
    if (tls.thread->tid != os_pid() && !tls.thread->walk.stack.end && !threads_under_sanitizer)
        threads_ask_for_stack(tls.thread);
    if (tls.thread->tid != os_pid()) threads_retire(tls.thread);
    agent_leave();
}

static struct range main_stack(void) {
    enum { ASSUMED_LIMIT_BYTES = 1 << 30 };
    uint64_t limit = os_limit(RLIMIT_STACK);
    uintptr_t end = ((uintptr_t)__libc_stack_end | 4095) + 1;
    return (struct range){end - (limit < ASSUMED_LIMIT_BYTES ? limit : ASSUMED_LIMIT_BYTES), end};
}

void threads_offer_signal_stack(struct thread *thread) {
    stack_t present = {0};
    if (OS_CALL(SYS_sigaltstack, NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE)) return;
    stack_t ours = {.ss_sp = (void *)thread->signal_stack.start,
                    .ss_size = thread->signal_stack.end - thread->signal_stack.start};
    if (ours.ss_size) OS_CALL(SYS_sigaltstack, &ours, NULL);
}

/* The lower half is used, in case a handler that switched to this coroutine has frames in the upper. A
 * handler on the program's own signal stack must stay there, or the kernel would take that stack for unused.
 */
void threads_call_off_stack(void (*function)(void *), void *argument) {
    struct thread *thread = tls.thread;
    struct range spare = thread->signal_stack;
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!spare.end || range_holds(spare, sp) || range_holds(thread->programs_signal_stack, sp))
        return function(argument);
    thread->walk.detour = spare;
    arch_call_on_stack(function, argument, (void *)(spare.start + (spare.end - spare.start) / 2));
    thread->walk.detour = (struct range){0};
}

void threads_bind(struct thread *thread) {
    thread->tid = os_tid();
    if (!agent_is_late()) threads_offer_signal_stack(thread); /* It then handles no fatal signal. */
    if (has_exit_key) pthread_setspecific(exit_key, thread);
    tls.thread = thread;
}

/* For the main thread, and threads that libc starts itself. Their stacks can't be asked for from here, since
 * the question takes a lock that the caller may hold. */
void threads_attach(void) {
    enum { CALLS_BETWEEN_TRIES = 4096 }; /* A failure costs several system calls. */
    static THREAD_LOCAL unsigned calls;
    struct thread *thread = calls++ % CALLS_BETWEEN_TRIES ? NULL : threads_acquire();
    if (!thread) return;
    calls = 0;
    if (os_tid() == os_pid()) {
        thread->walk.stack = main_stack();
        thread->frames_end = (uintptr_t)__libc_stack_end;
    }
    threads_bind(thread);
}

void threads_init(void) { has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0; }

void threads_reset_in_child(void) {
    lock = (struct lock){0};
    retired = NULL;
    for (struct thread *thread = threads; thread; thread = thread->next) {
        thread->counters = NULL;
        if (thread == tls.thread) continue;
        thread->tid = 0;
        thread->argument = NULL;
        thread->site = 0;
        thread->script_path.is_reading = false;
        thread->next_retired = retired;
        retired = thread;
    }
    if (!tls.thread) return;
    tls.thread->tid = os_tid();
    if (!give_counters_locked(tls.thread)) tls.thread = NULL;
}
