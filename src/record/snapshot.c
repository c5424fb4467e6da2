#include "record/snapshot.h"

#include "base/files.h"
#include "capture/capture.h"
#include "record/remote.h"
#include "symbols/symbols.h"

enum { PATIENCE_MS = 3000 };

static bool add_whole_scan(struct capture *capture, struct ledger *ledger, struct extraction how) {
    enum { TRIES = 600 };
    how.use_scan = true;
    for (int tries = 0; tries < TRIES; tries++) {
        uint32_t sequence = __atomic_load_n(&ledger->header->scan_sequence, __ATOMIC_ACQUIRE);
        if (sequence & 1) {
            if (!pid_is_alive(ledger->pid)) break;
            sleep_ns(50 * MILLISECOND_NS);
            continue;
        }
        extract_process(ARRAY_ADD(&capture->arena, capture->processes), &capture->arena, ledger, how);
        /* The process may have ended meanwhile, and scanned again. */
        if (sequence == __atomic_load_n(&ledger->header->scan_sequence, __ATOMIC_ACQUIRE)) return true;
        capture->processes.count--;
    }
    return false;
}

bool snapshot_add_scanned(struct capture *capture, struct ledger *ledger, struct extraction how) {
    if (!ledger_header_is_sound(ledger))
        return fail("no snapshot of process %d: it has overwritten its ledger", ledger->pid);
    return add_whole_scan(capture, ledger, how) ||
           fail("no snapshot of process %d: it died during a scan", ledger->pid);
}

/* A process that is between two programs, or at its start or end, can't be asked just now. */
static const char *scan_patiently(struct ledger *ledger) {
    enum { TRIES = 100 };
    for (int tries = 0;; tries++) {
        if (ledger->header->scan_is_final) return NULL;
        bool is_ready = ledger->header->takes_signal;
        const char *problem = remote_scan(ledger, NULL, false, PATIENCE_MS * MILLISECOND_NS);
        if (!problem || ledger->header->scan_is_final) return NULL;
        if ((is_ready && ledger->header->takes_signal) || tries == TRIES || !pid_is_alive(ledger->pid))
            return problem;
        sleep_ns(10 * MILLISECOND_NS);
    }
}

void snapshot_add(struct capture *capture, struct ledger *ledger, struct extraction how) {
    const char *problem = scan_patiently(ledger);
    if (!problem && !add_whole_scan(capture, ledger, how)) problem = "it died during a scan";
    remote_release(ledger);
    if (!problem) return;
    struct process *process = ARRAY_ADD(&capture->arena, capture->processes);
    how.use_scan = false;
    extract_process(process, &capture->arena, ledger, how);
    process_add_gap(&capture->arena, process, (struct gap_row){.code = REMARK_NO_ANSWER, .text = problem});
}

static int by_start(const void *left, const void *right) {
    return COMPARE(((const struct process *)left)->start_ns, ((const struct process *)right)->start_ns);
}

void snapshot_arrange(struct capture *capture, int root_pid) {
    ARRAY_EACH(process, capture->processes) process->is_root = process->pid == root_pid;
    ARRAY_SORT(capture->processes, by_start);
}

bool snapshot_write_unsupervised(struct job *job, const char *path) {
    struct capture capture = {0};
    struct extraction how = {.origin_ns = job->lead.start_ns, .quiet_sites = EXTRACT_SNAPSHOT_SITES};
    ledger_array members = job_open_members(job, &capture.arena);
    if (members.count && members.items->start_ns < how.origin_ns) how.origin_ns = members.items->start_ns;
    bool written = snapshot_add_scanned(&capture, &job->lead, how);
    ARRAY_EACH(member, members)
        if (written && member->pid != job->lead.pid) snapshot_add(&capture, member, how);
    job_close_members(members);
    snapshot_arrange(&capture, job->lead.pid);
    if (written) symbols_name_frames(&capture);
    written = written && capture_write(&capture, path);
    arena_deinit(&capture.arena);
    return written;
}
