/* A live context's record has its place in the ledger, plus 1, in `target` until it has run a kernel. */
#include "agent/cuda/idle_contexts.h"

#include <sys/prctl.h>

#include "agent/cuda/calls.h"

unsigned idle_contexts_count;
static unsigned additions; /* A scope can come to name another context. */

/* 0 if there are more places than the ledger has room for. */
static uint32_t place_of_locked(uint32_t site) {
    for (uint32_t i = 0; i < LEDGER_MAX_CONTEXTS; i++) {
        struct ledger_context *place = &ledger->contexts[i];
        if (!place->site) {
            if (os_tid() == os_pid())
                os_put_text(place->thread_name, "main");
            else
                OS_CALL(SYS_prctl, PR_GET_NAME, place->thread_name);
            STORE(place->site, site);
        }
        if (place->site == site) return i + 1;
    }
    return 0;
}

void idle_contexts_add(uintptr_t scope, uint32_t site) {
    if (!site || !agent_enter()) return;
    lock_acquire(&resources_lock);
    if (!resources_find_locked(FAMILY_LIVE_CONTEXT, scope, 0)) {
        uint32_t place = place_of_locked(site);
        if (resources_insert_locked(
                (struct resource){.value = scope, .target = place, .family = FAMILY_LIVE_CONTEXT}) &&
            place)
            ADD(idle_contexts_count, 1);
        ADD(additions, 1);
    }
    lock_release(&resources_lock);
    agent_leave();
}

void idle_contexts_note_launch(void) {
    static THREAD_LOCAL uintptr_t last_scope_inverted; /* The scan reads this, and must find no handle. */
    static THREAD_LOCAL unsigned last_additions;
    int device;
    unsigned known_additions = LOAD(additions);
    uintptr_t scope = contexts_current(&device);
    if ((scope == ~last_scope_inverted && known_additions == last_additions) || !agent_enter()) return;
    last_scope_inverted = ~scope;
    last_additions = known_additions;
    lock_acquire(&resources_lock);
    struct resource *context = resources_find_locked(FAMILY_LIVE_CONTEXT, scope, 0);
    if (context && context->target) {
        ledger->contexts[context->target - 1].has_run_kernel = true;
        context->target = 0;
        ADD(idle_contexts_count, -1);
    }
    lock_release(&resources_lock);
    agent_leave();
}

void idle_contexts_remove(uintptr_t scope) {
    struct resource context;
    if (resources_take(FAMILY_LIVE_CONTEXT, scope, 0, &context) && context.target)
        ADD(idle_contexts_count, -1);
}

void idle_contexts_reset_in_child(void) { idle_contexts_count = 0; }
