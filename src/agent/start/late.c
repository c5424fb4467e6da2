/* Starts the agent in a process that was running without it. `culeak attach` has a thread call these, and
 * culeak.start() calls the first itself. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "agent/attach/forgetting.h"
#include "agent/attach/heap_hooks.h"
#include "agent/attach/patching.h"
#include "agent/attach/tender.h"
#include "agent/os/ledger_writer.h"
#include "agent/scan/private_signal.h"
#include "agent/start/start.h"
#include "agent/threads/threads.h"
#include "agent/unwind/modules.h"

/* On a page that fork wipes, so that a child records nothing until it is attached itself. */
static struct attachment *attachment;
static int owner_pid; /* Of the ledger. */
static int is_starting;

static void after_fork_in_child(void) {
    *attachment = (struct attachment){0}; /* Kernels before 4.14 wipe nothing. */
    is_starting = 0;
    tls.thread = NULL;
}

/* After mlockall, the agent's sparse tables would be filled, and locked too. */
static bool has_locked_memory(void) {
    static char status[8192];
    const char *field =
        os_read_file("/proc/self/status", status, sizeof status) > 0 ? strstr(status, "VmLck:") : NULL;
    return field && strtoul(field + strlen("VmLck:"), NULL, 10);
}

static bool prepare_once(void) {
    if (attachment) return true;
    if (!(attachment = os_map(sizeof *attachment))) return false;
    os_advise(attachment, sizeof *attachment, MADV_WIPEONFORK);
    pthread_atfork(NULL, NULL, after_fork_in_child);
    STORE(agent_recording, &attachment->is_recording);
    threads_init();
    heap_hooks_init();
    return true;
}

static bool open_ledger(void) {
    if (owner_pid == os_pid()) return forgetting_start_afresh();
    bool is_first = !ledger;
    if (!is_first) forgetting_inherited_modules();
    if (!(is_first ? ledger_open(false) : start_own_ledger())) return false;
    if (is_first) modules_init();
    ledger->is_fork = false;
    owner_pid = os_pid();
    return true;
}

static enum attach_answer attach(const char *folder) {
    os_future_is_locked = has_locked_memory();
    if (!prepare_once()) return ATTACH_NO_LEDGER;
    if (LOAD(attachment->is_tended)) return ATTACH_TAKEN;
    if (!ledger_choose_folder(folder) || !open_ledger()) return ATTACH_NO_LEDGER;
    /* Recording begins only once every release would be seen. */
    patching_begin();
    ledger->paused_cpu_ns = os_cpu_ns();
    return tender_start(attachment) ? ATTACH_DONE : ATTACH_NO_THREAD;
}

EXPORT enum attach_answer late_attach(const char *folder) __asm__(LEDGER_ATTACH_SYMBOL);
EXPORT void late_resume(uint32_t token, uint64_t first_argument) __asm__(LEDGER_RESUME_SYMBOL);

enum attach_answer late_attach(const char *folder) {
    if (!agent_is_late() || __atomic_exchange_n(&is_starting, 1, __ATOMIC_ACQ_REL)) return ATTACH_TAKEN;
    int saved_errno = errno;
    tls.busy = true;
    enum attach_answer answer = attach(folder);
    tls.busy = false;
    errno = saved_errno;
    STORE(is_starting, 0);
    return answer;
}

void late_resume(uint32_t token, uint64_t first_argument) {
    private_signal_resume((struct ledger_call){token, first_argument});
}
