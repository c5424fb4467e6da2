#include "model/report.h"

static bool is_copy_of(uint64_t copy, const void *text) {
    return text_is((const char *)(uintptr_t)copy, text);
}

const char *report_text_copy(struct report *report, const char *text) {
    if (!text) return NULL;
    uint64_t place = map_place_of(&report->texts, hash_text(0, text), is_copy_of, text),
             *copy = map_at(&report->arena, &report->texts, place);
    if (!*copy) *copy = (uintptr_t)arena_copy(&report->arena, text);
    return (const char *)(uintptr_t)*copy;
}

const struct finding *report_find(const struct report *report, uint64_t key) {
    uint64_t link = map_get(&report->finding_by_key, key);
    return link ? ROW(report->findings, link) : NULL;
}

/* Remembered, since the ranks of a job share their stacks, which are too many to stay in the cache. */
static uint64_t with_stack(struct report *report, uint64_t start, struct stack stack, bool with_lines) {
    if (!stack.places || !stack.count) return start;
    uint64_t *known = map_at_key(&report->arena, &report->stack_keys,
                                 KEY_OF(start, (uintptr_t)stack.places, stack.count * 2 + with_lines));
    if (!*known) *known = stack_key(start, stack, with_lines);
    return *known;
}

void report_identify(struct report *report, struct finding *finding) {
    const struct facts *facts = &finding->facts;
    struct stack allocation_stack = finding->failure.allocation_stack;
    uint64_t key = IDENTITY_WITH(identity_with_text(0, finding->call), facts->kind,
                                 finding->in_job && finding->device > 0 ? 0 : (uint64_t)finding->device);
    if (finding->summed_sites) key = identity_with_text(IDENTITY_WITH(key, facts->owner), finding->module);
    if (facts->is_failed_release)
        key =
            with_stack(report, IDENTITY_WITH(key, finding->failure.mistake + 1ull), allocation_stack, false);
    finding->loose_key = with_stack(report, key, finding->stack, false);
    key = with_stack(report, IDENTITY_WITH(key, facts->state), finding->stack, true);
    finding->key = with_stack(report, key, allocation_stack, true);
    finding->id = (uint32_t)(finding->key >> 32);
}

const struct process_summary *report_process_of(const struct report *report, const struct finding *finding) {
    bool is_known = finding->shares.count && finding->shares.items->process < report->processes.count;
    return is_known ? &report->processes.items[finding->shares.items->process] : NULL;
}

const struct process_summary *report_main_process(const struct report *report) {
    const struct process_summary *root = NULL;
    /* A launcher such as torchrun starts CUDA only to count the GPUs. */
    ARRAY_EACH(process, report->processes)
        if (process->uses_cuda && process->rank >= 0) return process;
    ARRAY_EACH(process, report->processes) {
        if (process->uses_cuda && !process->is_aside) return process;
        if (!root || (process->is_root && process->pid == root->pid)) root = process;
    }
    return root;
}

double report_running_share(const struct report *report, const struct finding *finding) {
    double running = 0, all = 0;
    ARRAY_EACH(share, finding->shares) {
        all += (double)amount_size(share->amount);
        if (report->processes.items[share->process].ending == END_RUNNING)
            running += (double)amount_size(share->amount);
    }
    return all > 0 && finding->judgement.verdict != VERDICT_LEAK ? running / all : 1;
}

bool report_has_gap(const struct report *report) {
    ARRAY_EACH(process, report->processes)
        if (process->gaps.count) return true;
    return report->gaps.count;
}

bool report_is_of_attachment(const struct report *report) {
    ARRAY_EACH(process, report->processes)
        if (process->is_attached) return true;
    return false;
}

bool report_has_doubt(const struct report *report) {
    if (report->is_sampled || report_is_of_attachment(report)) return true;
    ARRAY_EACH(entry, report->entries)
        if (entry->outcome == OUTCOME_DOUBT) return true;
    ARRAY_EACH(process, report->processes)
        if (process->limits.count || (process->out_of_memory.call && !process->is_aside)) return true;
    return false;
}

enum outcome report_outcome(const struct report *report) {
    bool has_fault = report->entries.count && report->entries.items->outcome == OUTCOME_FAULT;
    if (has_fault || report_has_gap(report)) return OUTCOME_FAULT;
    return report_has_doubt(report) ? OUTCOME_DOUBT : OUTCOME_CLEAR;
}

const struct process_summary *report_limited_process(const struct report *report) {
    const struct process_summary *first = NULL;
    ARRAY_EACH(process, report->processes) /* As unsigned, an unknown time is the latest. */
        if (process->memory_limit_bytes > 0 &&
            (!first || (uint64_t)process->seconds_until_limit < (uint64_t)first->seconds_until_limit))
            first = process;
    return first;
}
