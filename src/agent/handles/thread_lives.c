/* A thread's record has its tid in `pool` while it runs, and in `target` whether it has been claimed. The
 * thread makes the record itself: its creator may not read the handle, which the thread may have freed by
 * then. */
#include "agent/handles/thread_lives.h"

#include "agent/sites/sites.h"

static pthread_key_t end_key;
static bool has_end_key;

int thread_lives_running_tid(const struct resource *thread) { return (int)thread->pool; }
bool thread_lives_is_claimed(const struct resource *thread) { return thread->target; }

static void release_if_done_locked(struct resource *thread) {
    if (thread->pool || !thread->target) return;
    sites_add(thread->site, -1, 0, 0);
    resources_remove_locked(thread);
}

static void on_end(void *unused) {
    if (!agent_enter()) return;
    lock_acquire(&resources_lock);
    struct resource *thread = resources_find_locked(KIND_THREAD, (uintptr_t)pthread_self(), 0);
    if (thread) {
        thread->pool = 0;
        release_if_done_locked(thread);
    }
    lock_release(&resources_lock);
    agent_leave();
}

void thread_lives_init(void) { has_end_key = pthread_key_create(&end_key, on_end) == 0; }

void thread_lives_begin(struct thread *thread) {
    uintptr_t id = (uintptr_t)pthread_self();
    if (!thread->site || !*agent_recording) return;
    if (has_end_key) pthread_setspecific(end_key, thread);
    lock_acquire(&resources_lock);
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
    lock_release(&resources_lock);
}

void thread_lives_claim(pthread_t id) {
    if (!agent_enter()) return;
    lock_acquire(&resources_lock);
    struct resource *thread = resources_find_locked(KIND_THREAD, (uintptr_t)id, 0);
    if (thread) {
        thread->target = true;
        release_if_done_locked(thread);
    } else if (!resources_find_locked(FAMILY_EARLY_CLAIM, (uintptr_t)id, 0)) {
        resources_insert_locked((struct resource){.value = (uintptr_t)id, .family = FAMILY_EARLY_CLAIM});
    }
    lock_release(&resources_lock);
    arch_clear_scratch_registers();
    agent_leave();
}
