#include "agent/process/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <threads.h>

#include "agent/os/ledger_writer.h"
#include "agent/process/signals.h"

extern void *__libc_stack_end; // NOLINT(bugprone-reserved-identifier): the loader's.

static struct lock lock;
static struct thread *threads, *retired;
static struct vector dead_stacks;
static pthread_key_t exit_key;
static bool has_exit_key;

/* Asking for a thread's stack allocates, which crashes a static ThreadSanitizer that has not yet met the
 * thread. */
static bool under_thread_sanitizer;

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

static bool give_counters_locked(struct thread *thread) {
    struct ledger_thread record = {ledger_allocate(LEDGER_COUNTERS * sizeof *thread->counters)};
    thread->counters =
        record.counters && ledger_append(LEDGER_THREADS, &record) ? ledger_at(record.counters) : NULL;
    return thread->counters;
}

/* A retired thread goes on allocating in its last destructors, so its record is reused only once it is gone.
 */
static struct thread *acquire(void) {
    lock_acquire(&lock);
    struct thread **link = &retired;
    while (*link && (*link)->tid && os_thread_exists((*link)->tid)) link = &(*link)->next_retired;
    struct thread *thread = *link;
    if (thread && (thread->counters || give_counters_locked(thread))) {
        *link = thread->next_retired;
    } else if ((thread = thread ? NULL : os_map(sizeof *thread))) {
        if (give_counters_locked(thread)) {
            thread->next = threads;
            STORE(threads, thread);
        } else {
            os_unmap(thread);
            thread = NULL;
        }
    }
    lock_release(&lock);
    if (thread) {
        thread->tid = 0;
        thread->is_nvidias = thread->is_drivers = thread->has_users_stack = false;
        thread->walk.stack = (struct range){0};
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
    if (stack) *stack = (struct dead_stack){thread->walk.stack, &tls.anchor, thread->tid};
    tls.anchor = ~(uintptr_t)&tls.anchor;
}

static void retire(struct thread *thread) {
    lock_acquire(&lock);
    if (thread->tid && !thread->has_users_stack && thread->walk.stack.end) remember_stack_locked(thread);
    thread->next_retired = retired;
    retired = thread;
    lock_release(&lock);
}

static void on_thread_exit(void *unused) {
    agent_leave_for_good();
    if (!agent_enter()) return;
    if (tls.thread->tid != os_pid()) retire(tls.thread);
    agent_leave();
}

static struct range main_stack(void) {
    enum { ASSUMED_LIMIT_BYTES = 1 << 30 };
    uint64_t limit = os_limit(RLIMIT_STACK);
    uintptr_t end = ((uintptr_t)__libc_stack_end | 4095) + 1;
    return (struct range){end - (limit < ASSUMED_LIMIT_BYTES ? limit : ASSUMED_LIMIT_BYTES), end};
}

/* The program's own SA_ONSTACK handlers will run on it too, so it is as large as a usual stack, and guarded.
 * Under a limit on address space, it is not worth that much. */
static void offer_signal_stack(struct thread *thread) {
    enum { STACK_BYTES = 8 << 20 };
    stack_t present = {0};
    if (OS_CALL(SYS_sigaltstack, NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE)) return;
    char *start = thread->signal_stack.end || os_memory_limit() != RLIM_INFINITY ? NULL : os_map(STACK_BYTES);
    if (start) {
        OS_CALL(SYS_mprotect, start, os_page_bytes(), PROT_NONE);
        thread->signal_stack =
            (struct range){(uintptr_t)start + os_page_bytes(), (uintptr_t)start + STACK_BYTES};
    }
    stack_t ours = {.ss_sp = (void *)thread->signal_stack.start,
                    .ss_size = thread->signal_stack.end - thread->signal_stack.start};
    if (ours.ss_size) OS_CALL(SYS_sigaltstack, &ours, NULL);
}

/* The program is not told of the agent's signal stack: AddressSanitizer, for one, would unmap it. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
    int result = NEXT(sigaltstack)(stack, old);
    uintptr_t ours = tls.thread ? tls.thread->signal_stack.start : 0;
    if (result != 0 || !ours) return result;
    if (old && (uintptr_t)old->ss_sp == ours) *old = (stack_t){.ss_flags = SS_DISABLE};
    if (stack) offer_signal_stack(tls.thread);
    return 0;
}

static void bind(struct thread *thread) {
    thread->tid = os_tid();
    offer_signal_stack(thread);
    if (has_exit_key) pthread_setspecific(exit_key, thread);
    tls.thread = thread;
}

/* For the main thread, and threads that libc starts itself. Their stacks can't be asked for from here, since
 * the question takes a lock that the caller may hold. */
void thread_attach(void) {
    enum { CALLS_BETWEEN_TRIES = 4096 }; /* A failure costs several system calls. */
    static THREAD_LOCAL unsigned calls;
    struct thread *thread = calls++ % CALLS_BETWEEN_TRIES ? NULL : acquire();
    if (!thread) return;
    calls = 0;
    if (os_tid() == os_pid()) {
        thread->walk.stack = main_stack();
        thread->frames_end = (uintptr_t)__libc_stack_end;
    } else {
        signals_take_private_signal();
    }
    bind(thread);
}

static NOINLINE void prepare(struct thread *thread) {
    tls.busy = true;
    pthread_attr_t attributes;
    if (!under_thread_sanitizer && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *start;
        size_t size_bytes;
        if (pthread_attr_getstack(&attributes, &start, &size_bytes) == 0)
            thread->walk.stack = (struct range){(uintptr_t)start, (uintptr_t)start + size_bytes};
        pthread_attr_destroy(&attributes);
    }
    if (!thread->walk.stack.end) thread->frames_end = 0; /* The scan then reads the whole stack. */
    bind(thread);
    agent_leave();
}

static void *run_thread(void *record) {
    struct thread *thread = record;
    thread->frames_end = (uintptr_t)__builtin_frame_address(0);
    prepare(thread);
    return thread->start(__atomic_exchange_n(&thread->argument, NULL, __ATOMIC_RELAXED));
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument) {
    struct thread *thread = NULL;
    if (agent_enter()) {
        if ((thread = acquire())) {
            const struct module *module = modules_find((uintptr_t)start);
            thread->is_nvidias = module && (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART);
            thread->is_drivers = module && module_record(module)->is_driver;
            void *stack = NULL;
            size_t size_bytes = 0;
            /* With no stack given, glibc reports one that ends at 0. */
            if (attributes) pthread_attr_getstack(attributes, &stack, &size_bytes);
            thread->has_users_stack = stack && (uintptr_t)stack + size_bytes != 0;
            thread->start = start;
            thread->argument = argument;
        }
        agent_leave();
    }
    int error = NEXT(pthread_create)(id, attributes, thread ? run_thread : start, thread ? thread : argument);
    if (thread && agent_enter()) {
        if (error) {
            thread->argument = NULL;
            retire(thread);
        }
        signals_take_private_signal(); /* glibc claims it when it makes its first thread. */
        agent_leave();
    }
    return error;
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument) {
    /* The result travels as a pointer, which is how thrd_join expects it. */
    int error = pthread_create(id, NULL, (void *(*)(void *))(void *)start, argument);
    return !error ? thrd_success : error == ENOMEM ? thrd_nomem : thrd_error;
}

void threads_init(void) {
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    if (!(under_thread_sanitizer = agent_dlsym(RTLD_DEFAULT, "__tsan_init"))) dlerror();
}

void threads_reset_in_child(void) {
    lock = (struct lock){0};
    retired = NULL;
    for (struct thread *thread = threads; thread; thread = thread->next) {
        thread->counters = NULL;
        if (thread == tls.thread) continue;
        thread->tid = 0;
        thread->argument = NULL;
        thread->next_retired = retired;
        retired = thread;
    }
    if (!tls.thread) return;
    tls.thread->tid = os_tid();
    if (!give_counters_locked(tls.thread)) tls.thread = NULL;
}
