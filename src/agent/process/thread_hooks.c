#include "agent/process/thread_hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <threads.h>

#include "agent/handles/thread_lives.h"
#include "agent/scan/private_signal.h"
#include "agent/sites/sites.h"
#include "agent/threads/thread_data.h"
#include "agent/threads/threads.h"

void thread_hooks_init(void) {
    if (!(threads_under_sanitizer = agent_dlsym(RTLD_DEFAULT, "__tsan_init"))) dlerror();
}

/* The program is not told of the agent's signal stack: AddressSanitizer, for one, would unmap it. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *old) {
    int result = NEXT(sigaltstack)(stack, old);
    uintptr_t ours = tls.thread ? tls.thread->signal_stack.start : 0;
    if (result != 0 || !ours) return result;
    struct range given = {0};
    if (stack && !(stack->ss_flags & SS_DISABLE))
        given = (struct range){(uintptr_t)stack->ss_sp, (uintptr_t)stack->ss_sp + stack->ss_size};
    if (old && (uintptr_t)old->ss_sp == ours) *old = (stack_t){.ss_flags = SS_DISABLE};
    if (!stack) return 0;
    tls.thread->programs_signal_stack = given;
    threads_offer_signal_stack(tls.thread);
    return 0;
}

static NOINLINE void prepare(struct thread *thread) {
    tls.busy = true;
    if (!threads_under_sanitizer) threads_ask_for_stack(thread);
    if (!thread->walk.stack.end) thread->frames_end = 0; /* The scan then reads the whole stack. */
    threads_bind(thread);
    thread_lives_begin(thread);
    agent_leave();
}

static void *run_thread(void *record) {
    struct thread *thread = record;
    thread->frames_end = (uintptr_t)__builtin_frame_address(0);
    prepare(thread);
    return thread->start(__atomic_exchange_n(&thread->argument, NULL, __ATOMIC_RELAXED));
}

static void describe(struct thread *thread, const pthread_attr_t *attributes, void *(*start)(void *)) {
    const struct module *module = modules_find((uintptr_t)start);
    thread->is_nvidias = module && (module->maker == MAKER_NVIDIA || module->maker == MAKER_CUDART);
    thread->is_drivers = module && module_record(module)->is_driver;
    void *stack = NULL;
    size_t size_bytes = 0;
    int state = PTHREAD_CREATE_JOINABLE;
    /* With no stack given, glibc reports one that ends at 0. */
    if (attributes) pthread_attr_getstack(attributes, &stack, &size_bytes);
    if (attributes) pthread_attr_getdetachstate(attributes, &state);
    thread->has_users_stack = stack && (uintptr_t)stack + size_bytes != 0;
    thread->starts_detached = state == PTHREAD_CREATE_DETACHED;
    thread->start = start;
}

static int create(struct caller caller, struct call *call, pthread_t *id, const pthread_attr_t *attributes,
                  void *(*start)(void *), void *argument) {
    struct thread *thread = NULL;
    uint32_t outer = tls.under, site = 0;
    if (agent_enter()) {
        thread_lives_prepare();
        if ((thread = threads_acquire())) {
            describe(thread, attributes, start);
            thread->argument = argument;
            sites_add(thread->site = site = sites_of_call(caller, call, KIND_THREAD, -1, 0), 1, 0, 1);
        }
        agent_leave();
    }
    if (site) tls.under = site;
    int error = NEXT(pthread_create)(id, attributes, thread ? run_thread : start, thread ? thread : argument);
    tls.under = outer;
    if (thread && agent_enter()) {
        if (error) {
            sites_add(site, -1, 0, 0);
            thread->site = 0;
            thread->argument = NULL;
            threads_retire(thread);
        }
        private_signal_take(); /* glibc claims it when it makes its first thread. */
        agent_leave();
    }
    return error;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *),
                          void *argument) {
    static struct call call = {"pthread_create", NULL, 0, 0};
    return create(CALLER, &call, id, attributes, start, argument);
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument) {
    static struct call call = {"thrd_create", NULL, 0, 0};
    /* The result travels as a pointer, which is how thrd_join expects it. */
    int error = create(CALLER, &call, id, NULL, (void *(*)(void *))(void *)start, argument);
    return !error ? thrd_success : error == ENOMEM ? thrd_nomem : thrd_error;
}

EXPORT int pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    int error = NEXT(pthread_key_create)(key, destructor);
    if (error || !agent_enter()) return error;
    const struct module *caller =
        modules_find(arch_strip_return_address((uintptr_t)__builtin_return_address(0)));
    if (caller) thread_data_note_key(*key, caller);
    agent_leave();
    return error;
}
