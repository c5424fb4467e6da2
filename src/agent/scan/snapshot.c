#include "agent/scan/snapshot.h"

#include <errno.h>
#include <string.h>

#include "agent/os/ledger_writer.h"
#include "agent/scan/scan.h"

static bool advance(uint32_t from, uint32_t to) {
    return __atomic_compare_exchange_n(&ledger->snapshot_step, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

struct ledger_call snapshot_serve(const ucontext_t *context) {
    struct ledger_call system_call = agent_owns_ledger() ? ledger->snapshot_call : (struct ledger_call){0};
    if (agent_owns_ledger() && LOAD(ledger->snapshot_step) == SNAPSHOT_CLAIMED &&
        ledger->snapshot_owner != ledger->pid) {
        if (tls.busy && !tls.is_abandoned)
            tls.defer_snapshot = tls.deferred = true;
        else if (scan_run(&(struct scan_request){.context = context, .only_if_idle = true}))
            advance(SNAPSHOT_CLAIMED, SNAPSHOT_SCANNED); /* Unless whoever asked has given up. */
    }
    return system_call;
}

/* The command's working folder is not the program's. */
static bool name_capture(const char *path) {
    char *end = ledger->snapshot_path;
    *end = '\0';
    if (!path) return true;
    if (*path != '/') {
        if (OS_CALL(SYS_getcwd, end, LEDGER_PATH_BYTES - 1) < 0) return false;
        end = os_put_text(end + strlen(end), "/");
    }
    if ((size_t)(end - ledger->snapshot_path) + strlen(path) >= LEDGER_PATH_BYTES) return false;
    os_put_text(end, path);
    return true;
}

static bool claim(void) {
    enum { PATIENCE_MS = 30000 };
    for (int waited_ms = 0; waited_ms < PATIENCE_MS && ledger_is_supervised(); waited_ms++) {
        int owner = ledger->snapshot_owner;
        bool is_abandoned = owner && OS_CALL(SYS_kill, owner, 0) == -ESRCH;
        if (advance(is_abandoned ? LOAD(ledger->snapshot_step) : SNAPSHOT_IDLE, SNAPSHOT_CLAIMED))
            return true;
        os_sleep_us(1000);
    }
    return false;
}

int snapshot_take(const char *path, bool is_brief) {
    SCAN_SAVE_REGISTERS();
    if (!agent_enter()) return -1;
    agent_leave();
    if (!claim()) return -1;
    ledger->snapshot_owner = ledger->pid;
    ledger->snapshot_is_brief = is_brief;
    /* An agent that came late knows too few of the blocks that may hold pointers, and so never scans. */
    if (name_capture(path) &&
        (agent_is_late() || scan_run(&(struct scan_request){.live_sp = scan_live_sp()}))) {
        STORE(ledger->snapshot_step, SNAPSHOT_SCANNED);
        while (LOAD(ledger->snapshot_step) == SNAPSHOT_SCANNED && ledger_is_supervised()) os_sleep_us(1000);
    }
    ledger->snapshot_owner = 0;
    return __atomic_exchange_n(&ledger->snapshot_step, SNAPSHOT_IDLE, __ATOMIC_ACQ_REL) == SNAPSHOT_WRITTEN
               ? 0
               : -1;
}
