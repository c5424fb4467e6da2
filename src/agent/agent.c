#include "agent/agent.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/cuda/launches.h"
#include "agent/cuda/resources.h"
#include "agent/frames/scripts.h"
#include "agent/growth/cycles.h"
#include "agent/heap/allocator.h"
#include "agent/heap/blocks.h"
#include "agent/heap/emergency_pool.h"
#include "agent/heap/mappings.h"
#include "agent/heap/other_allocators.h"
#include "agent/os/arch.h"
#include "agent/os/ledger_writer.h"
#include "agent/os/os.h"
#include "agent/process/endings.h"
#include "agent/process/exec.h"
#include "agent/process/signals.h"
#include "agent/process/threads.h"
#include "agent/scan/scan.h"
#include "agent/sites/sites.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/rules.h"

THREAD_LOCAL struct agent_tls tls;
uintptr_t agent_first_break;
bool agent_is_constructed;

static const int not_recording;
HOT_DATA const volatile int *agent_recording = &not_recording;

/* On the page that fork wipes. */
struct liveness {
    int recording;
    int claimed; /* Some thread of this process has begun, or finished, starting the agent. */
};
static struct liveness *liveness;
static int allocator_claimed, first_start_claimed;

void *agent_real_dlsym(void) {
    static void *real;
    if (UNLIKELY(!real)) {
        void *found = dlvsym(RTLD_NEXT, "dlsym", ARCH_OLDEST_GLIBC);
        real = found ? found : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    }
    return real;
}

NOINLINE void *agent_dlsym(void *handle, const char *name) {
    void *found = ((void *(*)(void *, const char *))agent_real_dlsym())(handle, name);
    __asm__ volatile("" ::: "memory"); /* A tail call would make our caller dlsym's. */
    return found;
}

bool agent_owns_ledger(void) { return *agent_recording && ledger->pid == os_pid(); }

void agent_gap(enum gap gap, const char *detail) {
    if (!*agent_recording) return;
    if (__atomic_fetch_or(&ledger->gaps, 1u << gap, __ATOMIC_RELAXED) & 1u << gap) return;
    if (detail) ledger->gap_details[gap] = ledger_add_text(detail);
}

void agent_leave_for_good(void) {
    if (!tls.busy || !agent_owns_ledger()) return;
    tls.is_abandoned = true;
    lock_release_all();
    agent_gap(GAP_HOOK_ABANDONED, NULL);
    if (tls.deferred) agent_raise_deferred();
}

bool agent_missed_blocks(void) {
    return LOAD(ledger->gaps) & (1u << GAP_LEDGER_FULL | 1u << GAP_NO_MEMORY | 1u << GAP_TOO_MANY_SITES |
                                 1u << GAP_OWN_ALLOCATOR | 1u << GAP_BYPASSED | 1u << GAP_HOOK_ABANDONED);
}

static bool claim(int *flag) { return !LOAD(*flag) && !__atomic_exchange_n(flag, 1, __ATOMIC_ACQ_REL); }

static void start(void) {
    other_allocators_init();
    exec_init();
    const char *folder = getenv(LEDGER_FOLDER_VARIABLE);
    if (folder && !*folder) return;
    liveness = os_map(sizeof *liveness);
    if (!liveness || !ledger_open(false)) return;
    os_advise(liveness, sizeof *liveness, MADV_WIPEONFORK);
    *liveness = (struct liveness){.recording = 1, .claimed = 1};
    modules_init();
    STORE(agent_recording, &liveness->recording);
}

/* The child starts an empty ledger: what it inherited is its parent's to report. */
static void restart_in_child(void) {
    blocks_disown(sites_made);
    if (!ledger_open(true)) return;
    modules_reset_in_child();
    rules_reset_in_child();
    sites_reset_in_child();
    scripts_reset_in_child();
    threads_reset_in_child();
    mappings_reset_in_child();
    resources_reset_in_child();
    launches_reset_in_child();
    cycles_reset_in_child();
    emergency_pool_reset_in_child();
    scan_reset_in_child();
    endings_reset_in_child();
    STORE(liveness->recording, 1);
}

bool agent_enter_slowly(void) {
    if (tls.busy) return false;
    tls.busy = true;
    int saved_errno = errno;
    if (claim(&allocator_claimed)) {
        agent_first_break = (uintptr_t)OS_CALL(SYS_brk, 0);
        allocator_init();
    }
    /* A .preinit_array, which is where sanitizers start, runs before libc has an environment. */
    if ((environ || agent_is_constructed) && claim(&first_start_claimed))
        start();
    else if (LOAD(agent_recording) != &not_recording && claim(&liveness->claimed))
        restart_in_child();
    if (*agent_recording && !tls.thread) thread_attach();
    errno = saved_errno;
    if (*agent_recording && tls.thread) return true;
    agent_leave();
    return false;
}

static void after_fork_in_child(void) {
    /* Kernels before 4.14 wipe nothing. */
    if (*agent_recording && ledger->pid != os_pid()) *liveness = (struct liveness){0};
    if (agent_enter()) agent_leave();
}

__attribute__((constructor)) static void agent_construct(void) {
    agent_is_constructed = true;
    if (!agent_enter()) return;
    int saved_errno = errno;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    allocator_check_interposed();
    modules_note_static_tls();
    threads_init();
    endings_init();
    signals_init();
    errno = saved_errno;
    agent_leave();
}
