#include "record/attach/attached.h"

static int64_t figure(uint64_t logged) { return (int64_t)(logged % (1ull << 50)); }

static bool read_holder(const struct ledger *ledger, uint32_t id, struct ledger_path *path) {
    return LEDGER_READ(ledger, LEDGER_PATHS, id, path) && !path->site;
}

/* Those of the last look. One with no text stands for a look that found none. */
static void add_holders(struct arena *arena, struct process *process, const struct ledger *ledger) {
    uint32_t last = ledger_last(ledger, LEDGER_PATHS), look = 0;
    struct ledger_path path;
    for (uint32_t id = 1; id <= last; id++)
        if (read_holder(ledger, id, &path)) look = path.look;
    for (uint32_t id = 1; id <= last; id++) {
        const char *text = read_holder(ledger, id, &path) && path.look == look
                               ? ledger_text(ledger, path.texts[PATH_WHOLE])
                               : NULL;
        if (text)
            process_add_note(arena, process,
                             (struct note_row){REMARK_LIVE_HOLDER, arena_copy(arena, text),
                                               figure(path.bytes), path.count != 0});
    }
}

/* The work that was under way at the attach frees its temporaries first, and nothing replaces those. */
static struct ledger_earlier freed_at_first(const struct timeline *timeline) {
    enum { ONE_PART_IN = 8 };
    const struct timeline_sample *first = timeline->samples, *sample = first;
    if (!timeline->sample_count) return (struct ledger_earlier){0};
    int64_t span_ns = first[timeline->sample_count - 1].figures.time_ns - first->figures.time_ns;
    while (sample->figures.time_ns - first->figures.time_ns < span_ns / ONE_PART_IN) sample++;
    return sample->earlier;
}

void attached_extract(struct capture *capture, struct ledger *ledger, struct extraction how) {
    struct process *process = ARRAY_ADD(&capture->arena, capture->processes);
    extract_process(process, &capture->arena, ledger, how);
    process->is_root = true;
    struct ledger_earlier all = ledger->header->attachment.earlier, first = freed_at_first(how.timeline);
    process_add_note(&capture->arena, process,
                     (struct note_row){REMARK_ATTACHED, NULL, figure(all.host_bytes - first.host_bytes),
                                       figure(all.gpu_bytes - first.gpu_bytes)});
    add_holders(&capture->arena, process, ledger);
}

void attached_note_ending(struct capture *capture, const struct ledger *ledger, bool has_gone) {
    const struct ledger_attachment *shared = &ledger->header->attachment;
    if (has_gone || (shared->has_python && !shared->has_looked))
        process_add_note(&capture->arena, capture->processes.items,
                         (struct note_row){.code = has_gone ? REMARK_ATTACH_CUT_SHORT : REMARK_NO_LOOK});
}
