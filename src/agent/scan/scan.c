#include "agent/scan/scan.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>

#include "agent/handles/resources.h"
#include "agent/heap/emergency_pool.h"
#include "agent/heap/resident.h"
#include "agent/heap/sampling.h"
#include "agent/os/ledger_writer.h"
#include "agent/scan/faults.h"
#include "agent/scan/state.h"

enum { STACK_BYTES = 256 << 10 };

static int is_running;
static THREAD_LOCAL bool is_running_here;
static char *own_stack;

NOINLINE uintptr_t scan_live_sp(void) { return (uintptr_t)__builtin_dwarf_cfa(); }

/* The scan's resources begin with those of the table, in its order. */
static void look_at_resources(struct scan *scan) {
    size_t count;
    struct resource *all = resources_all(&count);
    const struct scanned_resource *scanned = scan->resources.items;
    for (size_t i = 0; i < count && !scan->out_of_memory; i++) {
        if (!scanned[i].site || !kind_is_cudas(ledger_site(scanned[i].site)->kind) ||
            targets_is_nvidias(scan, scanned[i].site))
            continue;
        all[i].was_held = scanned[i].mark == REACHABLE &&
                          (scanned[i].slot || !(ledger_site(scanned[i].site)->flags & SITE_UNSCANNABLE));
        if (scanned[i].mark == UNREACHED) *scan->request->has_unreached = true;
    }
}

static void examine(void *state) {
    struct scan *scan = state;
    if ((scan->succeeded = sampling_is_on())) return;
    scan->pagemap = os_open("/proc/thread-self/pagemap", O_RDONLY) + 1;
    scan->skips_shared_pages = scan->is_quick = scan->is_quick && inherited_can_be_skipped(scan);
    scan->stage = "while listing the blocks";
    if (!targets_collect(scan)) return;
    scan->stage = "while finding the roots";
    if (!roots_collect(scan)) return;
    scan->stage = "while looking for known patterns";
    emergency_pool_prove();
    scan->stage = "while following pointers";
    mark_reachable(scan);
    scan->stage = "while sorting what is lost";
    if (scan->request->has_unreached)
        look_at_resources(scan);
    else
        lost_tally(scan);
    scan->succeeded = !scan->out_of_memory;
}

static void note_resident_size(void) {
    char text[128], *resident = text;
    if (os_read_file("/proc/self/statm", text, sizeof text) > 0 && strtoul(text, &resident, 10))
        ledger->resident_bytes = strtoul(resident, NULL, 10) * os_page_bytes();
}

static void seal_results(void) {
    uint64_t seal = LEDGER_MAGIC;
    for (uint32_t id = 1, last = ledger_last(LEDGER_RESULTS); id <= last; id++)
        seal = ledger_seal(seal, ledger_row(LEDGER_RESULTS, id));
    ledger->scan_seal = seal;
}

static void clean_up(struct scan *scan) {
    if (scan->pagemap > 0) os_close(scan->pagemap - 1);
    targets_free(scan);
    roots_free(scan);
    vector_free(&scan->queue);
    vector_free(&scan->uncertain);
    vector_free(&scan->nvidia_blocks);
    vector_free(&scan->lost_queue);
    index_free(&scan->lost_rows);
}

static void forget_results(void) {
    ledger->tables[LEDGER_RESULTS].last = ledger->tables[LEDGER_TRAILS].last = 0;
}

static void examine_until_sure(struct scan *scan) {
    scan->is_quick = ledger->is_fork && !scan->request->has_unreached;
    faults_try(examine, scan);
    if (!scan->is_quick || (scan->succeeded && !inherited_may_hold_losses())) return;
    clean_up(scan);
    forget_results();
    *scan =
        (struct scan){.request = scan->request, .threads = scan->threads, .thread_count = scan->thread_count};
    faults_try(examine, scan);
}

/* The parts are of the moment that shutdown began, if there was one. A fork that ends at once has little but
 * its parent's memory, and measuring that would take longer than its scan. */
static bool needs_parts(const struct scan_request *request) {
    enum { BRIEF_FORK_NS = 1000000000 };
    if (request->is_final && ledger->is_fork && os_now_ns() - ledger->start_ns < BRIEF_FORK_NS) return false;
    return !ledger->parts_ns || ledger->parts_ns < ledger->shutdown.time_ns || !ledger->shutdown.time_ns;
}

static void run_on_own_stack(void *state) {
    struct scan *scan = state;
    ADD(ledger->scan_sequence, 1);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    forget_results();
    note_resident_size();
    scan->threads = stop_others(&scan->thread_count);
    if (scan->threads) {
        if (needs_parts(scan->request)) resident_measure_stopped();
        faults_begin();
        examine_until_sure(scan);
        faults_end();
    }
    /* Before the threads go on: one that forked would hand the marks and a descriptor to its child. */
    clean_up(scan);
    if (!scan->request->leave_stopped) stop_release();
    if (scan->succeeded) seal_results();
    if (!scan->succeeded) agent_gap(GAP_SCAN_FAILED, scan->stage);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    ADD(ledger->scan_sequence, 1);
    arch_clear_scratch_registers();
}

bool scan_run(const struct scan_request *request) {
    if (is_running_here) return false;
    /* A handler that scanned while this thread held the turn would wait for ever. But while the thread waits
     * for its turn, it must let the running scan stop it. */
    uint64_t blocked = ~(1ull << (SIGSEGV - 1) | 1ull << (SIGBUS - 1)), old_mask;
    for (;;) {
        OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, &old_mask, sizeof blocked);
        if (!__atomic_exchange_n(&is_running, 1, __ATOMIC_ACQUIRE)) break;
        OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &old_mask, NULL, sizeof old_mask);
        if (request->only_if_idle) return false;
        os_sleep_us(1000);
    }
    bool was_busy = tls.busy;
    tls.busy = is_running_here = true;

    static struct scan scan; /* A signal stack may be too small for it. */
    scan = (struct scan){.request = request};
    ledger_forget_failures();
    /* The process may end at any moment after its final scan, and would leave another one half written. */
    if (!LOAD(ledger->scan_is_final) && (own_stack || (own_stack = os_map(STACK_BYTES))))
        arch_call_on_stack(run_on_own_stack, &scan, own_stack + STACK_BYTES);
    bool succeeded = scan.succeeded;
    if (succeeded && request->is_final) STORE(ledger->scan_is_final, 1);

    tls.busy = was_busy;
    is_running_here = false;
    if (!request->leave_stopped) STORE(is_running, 0);
    OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &old_mask, NULL, sizeof old_mask);
    return succeeded;
}

void scan_reset_in_child(void) {
    is_running = 0;
    stop_reset_in_child();
    inherited_reset_in_child();
}
