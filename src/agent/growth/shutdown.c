#include "agent/growth/shutdown.h"

#include <stdlib.h>

#include "agent/growth/cycles.h"
#include "agent/sites/sites.h"
#include "agent/unwind/stacks.h"

static bool is_exiting;
static void (*also_sample)(void);

void shutdown_on_sample(void (*sample)(void)) { also_sample = sample; }

static void sample(void) {
    if (cycles_sample_shutdown() && also_sample) also_sample();
}

bool shutdown_is_exiting(void) { return LOAD(is_exiting); }

void shutdown_note_moment(void) {
    if (agent_owns_ledger() && !ledger->shutdown.time_ns) ledger->shutdown = ledger_now();
}

static void note_exit(void) {
    if (!agent_owns_ledger()) return;
    shutdown_note_moment();
    STORE(is_exiting, true);
}

void shutdown_begin_exit(void) {
    bool was_exiting = shutdown_is_exiting();
    note_exit();
    if (was_exiting || !agent_owns_ledger() || !agent_enter()) return;
    sample();
    agent_leave();
}

void shutdown_begin(void) {
    if (!agent_owns_ledger()) return;
    shutdown_note_moment();
    sample();
}

void shutdown_with_interpreter(void) {
    if (!agent_owns_ledger()) return;
    /* First, so that no other thread's release gets past while this one waits. */
    scripts_wait_for_readers();
    STORE(scripts_ask_if_finalising, NULL);
    shutdown_begin();
}

struct exit_search {
    uint32_t module;
    uint64_t offset;
    bool is_found;
};

static bool find_exit(const struct ledger_frame *frame, void *state) {
    enum { EXIT_BYTES = 64 }; /* It is one call. */
    struct exit_search *search = state;
    search->is_found = frame->module == search->module && frame->offset - search->offset < EXIT_BYTES;
    return !search->is_found;
}

void shutdown_notice_exit(struct caller caller) {
    uintptr_t libcs_exit = (uintptr_t)NEXT(exit);
    if (shutdown_is_exiting() || !agent_enter()) return;
    const struct module *libc = modules_find(libcs_exit);
    struct exit_search search = {libc ? libc->id : 0, libc ? libcs_exit - libc->bias : 0, false};
    if (libc) stacks_each_frame(sites_stack_of(caller), find_exit, &search);
    agent_leave();
    if (search.is_found) note_exit();
}
