/* A report's first line, which is its answer. */
#include "base/units.h"
#include "model/gaps.h"
#include "report/phrases.h"

/* NULL if there are none. */
static const char *faults(struct arena *arena, const struct report *report) {
    static const char *const nouns[] = {
        [VERDICT_LEAK] = "leak", [VERDICT_MISUSE] = "misuse", [VERDICT_GROWING] = "growing site"};
    int64_t counts[VERDICT_COUNT] = {0};
    ARRAY_EACH(entry, report->entries) counts[entry->verdict] += entry->outcome == OUTCOME_FAULT;
    text_array parts = {0};
    for (size_t verdict = 0; verdict < COUNT_OF(nouns); verdict++)
        if (counts[verdict]) *ARRAY_ADD(arena, parts) = units_of(arena, counts[verdict], nouns[verdict]);
    return parts.count ? phrase_list(arena, parts) : NULL;
}

static const char *entrys_doubt(struct arena *arena, const struct entry *entry) {
    const struct entry_part *part = entry->parts.items;
    const char *amount = phrase_amount(arena, part->kind, part->amount),
               *rate = phrase_rate(arena, &entry->growth);
    if (entry->verdict == VERDICT_UPSTREAM) {
        const char *module = phrase_module(arena, entry_lead(entry));
        return rate ? arena_format(arena, "%s grows by %s", module, rate)
                    : arena_format(arena, "%s lost %s", module, amount);
    }
    if (entry_lead(entry)->facts.is_remainder)
        return kind_is_memory(part->kind)
                   ? arena_format(arena, "%s piled up", amount)
                   : arena_format(arena, "it had %s, and their number was rising", amount);
    if (entry_lead(entry)->judgement.rule == RULE_STALE_HOLDER ||
        entry_lead(entry)->judgement.rule == RULE_UNTRACED_HANDLE)
        return arena_format(arena, "%s may be lost", amount);
    if (entry_lead(entry)->judgement.rule == RULE_OPEN_STREAMS)
        return arena_format(arena, "%s were never closed",
                            units_of(arena, entry_lead(entry)->amount.count, "stream"));
    if (entry_lead(entry)->judgement.rule == RULE_AVOIDABLE_PEAK)
        return arena_format(arena, "a peak of %s could be avoided", amount);
    if (entry_lead(entry)->judgement.rule == RULE_HIDDEN_POOL)
        return arena_format(arena, "a pool that culeak can't see into grew to %s", amount);
    if (entry_lead(entry)->judgement.rule == RULE_TURNOVER)
        return arena_format(arena, "a rise to %s may be growth, or only replace older memory", amount);
    if (entry_lead(entry)->judgement.rule == RULE_LONG_PEAK)
        return arena_format(arena, "%s piled up before it was freed", amount);
    return arena_format(arena, "the run is too short to judge a rise to %s", amount);
}

static bool ran_out_of_memory(const struct report *report) {
    ARRAY_EACH(process, report->processes)
        if (process->out_of_memory.call && !process->is_aside) return true;
    return false;
}

static bool has_used_device_heap(const struct report *report) {
    ARRAY_EACH(process, report->processes)
        ARRAY_EACH(limit, process->limits)
            if (limit->figures[0] == GAP_DEVICE_HEAP) return true;
    return false;
}

static const char *doubt(struct arena *arena, const struct report *report) {
    if (ran_out_of_memory(report)) return "it ran out of memory on the GPU";
    if (report->entries.count) return entrys_doubt(arena, report->entries.items);
    return has_used_device_heap(report) ? "its kernels' device heap was not checked"
                                        : "a limit of culeak's was reached, so growth may be missed";
}

static const char *of_log(struct arena *arena, const struct report *report) {
    const char *found = faults(arena, report);
    if (found)
        return arena_format(arena, "%s in this log%s", found,
                            report_has_gap(report) ? ", which is incomplete" : "");
    if (report_has_gap(report)) return "can't tell from this log whether there are leaks";
    if (report_has_doubt(report))
        return arena_format(arena, "nothing of yours leaks in this log, but %s", doubt(arena, report));
    return "nothing in this log is yours to fix";
}

/* An interpreter's name alone says little. Other arguments are left out, since they may be secrets. */
static const char *name_of(struct arena *arena, const struct process_summary *process) {
    if (!process->command.count) return process->program;
    const char *script = process->command.count > 1 ? process->command.items[1] : "";
    bool is_script =
        *script != '-' && text_is_one_of(strrchr(script, '.'), ".py .R") && !strpbrk(script, " \n");
    return is_script ? arena_format(arena, "%s %s", process->command.items[0], script)
                     : process->command.items[0];
}

/* Of several programs, the one that has the first entry. */
static const struct process_summary *process_to_name(const struct report *report) {
    const struct process_summary *main_process = report_main_process(report);
    const struct process_summary *blamed =
        report->entries.count ? report_process_of(report, entry_lead(report->entries.items)) : NULL;
    return blamed && main_process && !text_is(blamed->program, main_process->program) ? blamed : main_process;
}

const char *phrase_headline(struct arena *arena, const struct report *report) {
    if (report_is_of_log(report)) return of_log(arena, report);
    bool has_gap = report_has_gap(report);
    const char *answer = faults(arena, report), *caveat = "";
    if (report->is_diff) {
        answer = report->entries.count
                     ? arena_format(arena, "%s grew", units_of(arena, (int64_t)report->entries.count, "site"))
                 : has_gap            ? "can't tell what grew"
                 : report->is_sampled ? "nothing is seen to grow"
                                      : "nothing grew";
    } else if (!answer && has_gap) {
        answer = "can't tell whether there are leaks";
    } else if (!answer && report_is_of_attachment(report)) {
        answer = "nothing of yours was seen to grow";
        if (report->entries.count) caveat = arena_format(arena, ", but %s", doubt(arena, report));
    } else if (!answer && report->is_sampled) {
        bool has_other_doubt = report->entries.count || ran_out_of_memory(report);
        answer = has_other_doubt ? "nothing of yours is sure to grow" : "nothing of yours is seen to grow";
        caveat = arena_format(arena, ", but %s",
                              has_other_doubt ? doubt(arena, report) : "sampling can't rule out a leak");
    } else if (!answer && report_has_doubt(report)) {
        answer = "nothing of yours leaks";
        caveat = arena_format(arena, ", but %s", doubt(arena, report));
    } else if (!answer) {
        answer = "no leaks";
    }
    if (!*caveat && !report->is_diff && ran_out_of_memory(report))
        caveat = ", which ran out of memory on the GPU";
    const struct process_summary *process = process_to_name(report);
    if (!process) return answer;
    const char *others =
        report->processes.count > 1
            ? arena_format(arena, ", %s", units_of(arena, (int64_t)report->processes.count, "process"))
            : "";
    return arena_format(arena, "%s in %s%s (%s, %s%s%s)%s", answer, name_of(arena, process), caveat,
                        phrase_ending(arena, process), units_duration(arena, process->seconds), others,
                        report->is_sampled ? ", sampled" : "", has_gap ? "; the check is incomplete" : "");
}
