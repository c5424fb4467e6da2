#include "report/entries.h"

#include <inttypes.h>

#include "base/units.h"
#include "report/phrases.h"

bool entry_is_listed(const struct report *report, const struct style *style, const struct finding *finding) {
    if (finding->leak_key) return false;
    if (style->lists_all || finding_is_entry(finding)) return true;
    if (report->is_diff) return finding_has_grown(finding);
    return finding->verdict == VERDICT_UPSTREAM && !finding->is_aside;
}

/* Misuse is sorted after the leaks, of which there may be too many to walk past for each. */
static const struct finding *first_after_leaks(const struct report *report) {
    size_t low = 0, high = report->findings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct finding *finding = &report->findings.items[middle];
        if (finding->verdict == VERDICT_LEAK && !finding->is_aside)
            low = middle + 1;
        else
            high = middle;
    }
    return report->findings.items + low;
}

text_array entry_sentences(struct arena *arena, const struct report *report, const struct finding *finding) {
    text_array sentences = {0};
    if (finding->verdict == VERDICT_LEAK)
        for (const struct finding *other = first_after_leaks(report);
             other < report->findings.items + report->findings.count && other->verdict == VERDICT_MISUSE;
             other++)
            if (other->leak_key == finding->key) *ARRAY_ADD(arena, sentences) = other->explanation;
    if (!sentences.count && finding->explanation) *ARRAY_ADD(arena, sentences) = finding->explanation;
    ARRAY_EACH(evidence, finding->evidence)
        *ARRAY_ADD(arena, sentences) = arena_format(arena, "Evidence: %s.", *evidence);
    const char *forecast = phrase_forecast(arena, finding);
    if (forecast) *ARRAY_ADD(arena, sentences) = forecast;
    return sentences;
}

const char *entry_id(struct arena *arena, const struct finding *finding) {
    return arena_format(arena, "%08" PRIx32, finding->id);
}

static text_array remarks(struct arena *arena, const struct report *report, bool gaps) {
    text_array texts = {0};
    ARRAY_EACH(text, gaps ? report->gaps : report->notes) *ARRAY_ADD(arena, texts) = *text;
    ARRAY_EACH(process, report->processes) {
        if (!gaps && process->is_aside) continue;
        ARRAY_EACH(text, gaps ? process->gaps : process->notes)
            *ARRAY_ADD(arena, texts) =
                report->processes.count > 1 && process->program
                    ? arena_format(arena, "%s (pid %d): %s", path_file_name(process->program), process->pid,
                                   *text)
                    : *text;
    }
    return texts;
}

text_array entry_gaps(struct arena *arena, const struct report *report) {
    return remarks(arena, report, true);
}
text_array entry_notes(struct arena *arena, const struct report *report) {
    return remarks(arena, report, false);
}

const char *entry_out_of_memory(struct arena *arena, const struct process_summary *process) {
    return arena_format(arena, "%s of %s failed after %s", process->out_of_memory.call,
                        units_bytes(arena, (double)process->out_of_memory.requested_bytes),
                        units_duration(arena, process->out_of_memory.seconds));
}

const char *entry_place_name(struct arena *arena, const struct place *place) {
    return place->function ? place->function : place_location(arena, place);
}

uint64_t entry_place_key(const struct place *place) {
    uint64_t key = hash_text(hash_text(hash_text(0, place->function), place->file), place->module);
    key = hash_text(hash_text(key, place->build_id), place->language);
    return hash_number(hash_number(key, (uint64_t)place->line), (uint64_t)place->offset);
}
