#include "agent/attach/tender.h"

#include <stdlib.h>

#include "agent/attach/errands.h"
#include "agent/attach/forgetting.h"
#include "agent/attach/heap_hooks.h"
#include "agent/attach/own_threads.h"
#include "agent/attach/patching.h"
#include "agent/growth/shutdown.h"
#include "agent/os/ledger_writer.h"

enum { TICK_US = 20000, TICKS_PER_CHECK = 25 };

/* Handlers run in reverse order, so this comes before the destructors of all that the program has by now. */
static void note_exit(void) {
    if (*agent_recording) shutdown_begin_exit();
}

/* It stays busy throughout, so it needs no record of its own. */
static void *tend(void *state) {
    struct attachment *attachment = state;
    struct ledger_attachment *shared = &ledger->attachment;
    tls.busy = true;
    own_threads_begin();
    STORE(shared->tid, os_tid());
    static bool awaits_exit;
    if (!awaits_exit) awaits_exit = atexit(note_exit) == 0;
    for (unsigned ticks = 1; LOAD(shared->step) != ATTACH_STOP_ASKED; ticks++) {
        if (ticks % TICKS_PER_CHECK == 0 && !ledger_is_supervised()) break;
        patching_catch_up();
        errands_run_due();
        own_threads_leave_out_time();
        os_sleep_us(TICK_US);
    }
    STORE(attachment->is_recording, 0);
    forgetting_blocks();
    if (ledger_is_orphaned()) ledger_remove(true);
    STORE(shared->step, ATTACH_STOPPED);
    STORE(attachment->is_tended, 0);
    return NULL;
}

bool tender_start(struct attachment *attachment) {
    errands_reset();
    STORE(ledger->attachment.step, ATTACH_RECORDING);
    STORE(attachment->is_tended, 1);
    STORE(attachment->is_recording, 1);
    heap_hooks_check();
    if (own_threads_start(tend, attachment)) {
        /* The command knows of an exec only by the end of that thread. */
        while (!LOAD(ledger->attachment.tid)) os_sleep_us(100);
        return true;
    }
    STORE(attachment->is_recording, 0);
    STORE(attachment->is_tended, 0);
    return false;
}
