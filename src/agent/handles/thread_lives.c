/* A thread's record has its tid in `pool` while it runs, and in `target` whether it has been claimed. The
 * thread makes the record itself: its creator may not read the handle, which the thread may have freed by
 * then. */
#include "agent/handles/thread_lives.h"

#include "agent/sites/sites.h"

static pthread_key_t end_key;
static bool has_end_key;

int thread_lives_running_tid(const struct resource *thread) { return (int)thread->pool; }
bool thread_lives_is_claimed(const struct resource *thread) { return thread->target; }

/* A handle is the address of glibc's descriptor, whose layout is private. */
struct range thread_lives_result(const struct resource *thread) {
    enum { RESULT_WITHIN_BYTES = 1664 };
    struct range descriptor = {thread->value, thread->value + RESULT_WITHIN_BYTES};
    bool is_there = !thread->pool && os_is_readable(descriptor.start) &&
                    os_is_readable(descriptor.end - sizeof(uintptr_t));
    return is_there ? descriptor : (struct range){0};
}

/* A collector may suspend any thread by a signal, and then start or join others. */
static uint64_t begin(void) {
    uint64_t mask = os_block_signals();
    lock_acquire(&resources_lock);
    return mask;
}

static void end(uint64_t mask) {
    lock_release(&resources_lock);
    arch_clear_scratch_registers();
    os_restore_signals(mask);
}

static void release_if_done_locked(struct resource *thread) {
    if (thread->pool || !thread->target) return;
    sites_add(thread->site, -1, 0, 0);
    resources_remove_locked(thread);
}

static void on_end(void *unused) {
    if (!agent_enter()) return;
    uint64_t mask = begin();
    struct resource *thread = resources_find_locked(KIND_THREAD, (uintptr_t)pthread_self(), 0);
    if (thread) {
        thread->pool = 0;
        release_if_done_locked(thread);
    }
    end(mask);
    agent_leave();
}

static void make_end_key(void) { has_end_key = pthread_key_create(&end_key, on_end) == 0; }

void thread_lives_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_end_key);
}

void thread_lives_begin(struct thread *thread) {
    uintptr_t id = (uintptr_t)pthread_self();
    if (!thread->site || !*agent_recording) return;
    if (has_end_key) pthread_setspecific(end_key, thread);
    uint64_t mask = begin();
    /* The handle is in use again, so its last thread was claimed in some way that no hook saw. */
    struct resource *earlier = resources_find_locked(KIND_THREAD, id, 0);
    if (earlier) {
        earlier->pool = 0;
        earlier->target = true;
        release_if_done_locked(earlier);
    }
    struct resource *claim = resources_find_locked(FAMILY_EARLY_CLAIM, id, 0);
    if (claim) resources_remove_locked(claim);
    resources_insert_locked((struct resource){.value = id,
                                              .pool = (uintptr_t)thread->tid,
                                              .site = thread->site,
                                              .target = claim || thread->starts_detached,
                                              .tid = os_pid(),
                                              .family = KIND_THREAD});
    thread->site = 0;
    end(mask);
}

void thread_lives_claim(pthread_t id) {
    if (!agent_enter()) return;
    uint64_t mask = begin();
    struct resource *thread = resources_find_locked(KIND_THREAD, (uintptr_t)id, 0);
    if (thread) {
        thread->target = true;
        release_if_done_locked(thread);
    } else if (!resources_find_locked(FAMILY_EARLY_CLAIM, (uintptr_t)id, 0)) {
        resources_insert_locked((struct resource){.value = (uintptr_t)id, .family = FAMILY_EARLY_CLAIM});
    }
    end(mask);
    agent_leave();
}

/* By now the handle may be a new thread's, but that one is still running. */
void thread_lives_note_joined(pthread_t id) {
    if (!agent_enter()) return;
    uint64_t mask = begin();
    struct resource *thread = resources_find_locked(KIND_THREAD, (uintptr_t)id, 0);
    if (thread && !thread->pool) {
        thread->target = true;
        release_if_done_locked(thread);
    }
    end(mask);
    agent_leave();
}
