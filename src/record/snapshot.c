#include "base/files.h"
#include "capture/capture.h"
#include "record/extract.h"
#include "record/supervisor.h"
#include "symbols/symbols.h"

/* Unless it is brief, every site is kept, so that any two snapshots can be compared. */
bool snapshot_write(struct ledger *ledger, const struct timeline *timeline, const char *path) {
    enum { TRIES = 600 };
    if (!ledger_header_is_sound(ledger))
        return fail("no snapshot of process %d: it has overwritten its ledger", ledger->pid);
    for (int tries = 0; tries < TRIES; tries++) {
        uint32_t sequence = __atomic_load_n(&ledger->header->scan_sequence, __ATOMIC_ACQUIRE);
        if (sequence & 1) {
            sleep_ns(50 * MILLISECOND_NS);
            continue;
        }
        struct capture capture = {0};
        struct process *process = ARRAY_ADD(&capture.arena, capture.processes);
        extract_process(process, &capture.arena, ledger,
                        (struct extraction){timeline, ledger->start_ns,
                                            ledger->header->snapshot_is_brief ? 0 : SIZE_MAX, true, NULL});
        process->is_root = true;
        /* The process may have ended meanwhile, and scanned again. */
        bool is_whole = sequence == __atomic_load_n(&ledger->header->scan_sequence, __ATOMIC_ACQUIRE);
        if (is_whole) symbols_name_frames(&capture);
        bool written = is_whole && capture_write(&capture, path);
        arena_deinit(&capture.arena);
        if (is_whole) return written;
    }
    return fail("cannot write %s: the process died during a scan", path);
}
