/* Starts the agent, in a new program or in a forked child. The guard calls it. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/attach/lateness.h"
#include "agent/cuda/idle_contexts.h"
#include "agent/frames/scripts.h"
#include "agent/growth/cycles.h"
#include "agent/growth/shutdown.h"
#include "agent/handles/resources.h"
#include "agent/heap/allocator.h"
#include "agent/heap/emergency_pool.h"
#include "agent/heap/mappings.h"
#include "agent/heap/other_allocators.h"
#include "agent/heap/resident.h"
#include "agent/heap/sampling.h"
#include "agent/os/arch.h"
#include "agent/os/ledger_writer.h"
#include "agent/os/os.h"
#include "agent/pools/arenas.h"
#include "agent/pools/tensors.h"
#include "agent/process/endings.h"
#include "agent/process/exec.h"
#include "agent/process/go_exit.h"
#include "agent/process/python_path.h"
#include "agent/process/signals.h"
#include "agent/process/thread_hooks.h"
#include "agent/python/looks.h"
#include "agent/scan/private_signal.h"
#include "agent/scan/scan.h"
#include "agent/sites/blocks.h"
#include "agent/sites/sites.h"
#include "agent/start/start.h"
#include "agent/threads/thread_data.h"
#include "agent/threads/threads.h"
#include "agent/unwind/modules.h"
#include "agent/unwind/rules.h"

/* On the page that fork wipes. */
struct liveness {
    int recording;
    int claimed; /* Some thread of this process has begun, or finished, starting the agent. */
};
static struct liveness *liveness;
static bool has_started;
static int allocator_claimed, first_start_claimed;

static bool claim(int *flag) { return !LOAD(*flag) && !__atomic_exchange_n(flag, 1, __ATOMIC_ACQ_REL); }

static void start(void) {
    if (agent_is_late()) return;
    scripts_module_observer = arenas_adopt;
    exec_init();
    other_allocators_init();
    const char *folder = getenv(LEDGER_FOLDER_VARIABLE);
    if (folder && !*folder) return;
    python_path_init();
    if (filters_exist && !filters_let_agent_work()) return;
    liveness = os_map(sizeof *liveness);
    if (!liveness || !ledger_open(false)) return;
    os_advise(liveness, sizeof *liveness, MADV_WIPEONFORK);
    *liveness = (struct liveness){.recording = 1, .claimed = 1};
    sampling_start();
    modules_init();
    STORE(has_started, true);
    STORE(agent_recording, &liveness->recording);
}

bool start_own_ledger(void) {
    blocks_disown(sites_made);
    if (!ledger_open(true)) return false;
    modules_reset_in_child();
    rules_reset_in_child();
    sites_reset_in_child();
    scripts_reset_in_child();
    threads_reset_in_child();
    mappings_reset_in_child();
    resources_reset_in_child();
    idle_contexts_reset_in_child();
    tensors_reset_in_child();
    looks_reset_in_child();
    cycles_reset_in_child();
    emergency_pool_reset_in_child();
    scan_reset_in_child();
    return true;
}

static void restart_in_child(void) {
    if (agent_recording != &liveness->recording) return; /* The parent has withdrawn. */
    if (!start_own_ledger()) return;
    sampling_start();
    signals_reset_in_child();
    STORE(liveness->recording, 1);
}

static void attach_thread(void) {
    threads_attach();
    /* glibc claims the signal when it makes its first thread, and it made this one past the hook. */
    if (tls.thread && tls.thread->tid != os_pid() && !agent_is_late()) private_signal_take();
}

void agent_start(void) {
    if (claim(&allocator_claimed)) {
        /* No hook of an agent that comes late runs before its constructor. */
        if (agent_is_constructed) lateness_check();
        allocator_init();
    }
    /* A .preinit_array, which is where sanitizers start, runs before libc has an environment. */
    if ((environ || agent_is_constructed) && claim(&first_start_claimed))
        start();
    else if (LOAD(has_started) && claim(&liveness->claimed))
        restart_in_child();
    if (*agent_recording && !tls.thread) attach_thread();
}

static void after_fork_in_child(void) {
    /* Kernels before 4.14 wipe nothing. */
    if (*agent_recording && ledger->pid != os_pid()) *liveness = (struct liveness){0};
    if (agent_enter()) agent_leave();
}

/* Before the agent's other constructors, whatever the order of linking. */
__attribute__((constructor(101))) static void agent_construct(void) {
    agent_is_constructed = true;
    if (!agent_enter()) return;
    int saved_errno = errno;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    allocator_check_interposed();
    thread_data_init(other_allocators_span);
    threads_init();
    shutdown_on_sample(resident_measure);
    thread_hooks_init();
    endings_init();
    signals_init();
    exec_hide_from_shell();
    go_exit_init();
    errno = saved_errno;
    agent_leave();
}

/* Even with no ledger, the hooks must forward. */
__attribute__((constructor)) static void find_next_symbols(void) {
    bool entered = agent_enter();
    next_find_all();
    if (entered) agent_leave();
}
