#include "report/listing.h"

#include <inttypes.h>

#include "base/keys.h"
#include "base/units.h"
#include "compare/entries.h"
#include "report/explanations.h"
#include "report/phrases.h"
#include "report/variables.h"

enum { SHOWN_CALLERS = 3 };

entry_array listed_entries(struct arena *arena, const struct report *report, const struct style *style) {
    entry_array entries = {0};
    ARRAY_EACH(entry, report->entries) *ARRAY_ADD(arena, entries) = *entry;
    ARRAY_EACH(finding, report->findings)
        if (style->lists_all && !finding->entry_id)
            *ARRAY_ADD(arena, entries) = entry_of_finding(arena, finding);
    return entries;
}

/* The innermost frame of the user's in which the stack parts from the lead's, or NULL. */
static const struct place *parting_place(struct stack stack, struct stack lead) {
    size_t other = 0;
    for (const struct place *place = stack.places; place && place < stack.places + stack.count; place++) {
        if (!place->is_users) continue;
        while (other < lead.count && !lead.places[other].is_users) other++;
        if (other == lead.count || place->key != lead.places[other++].key) return place;
    }
    return NULL;
}

/* The line may be a wrapper of malloc, and then its callers are what the user needs. */
static const char *other_sites(struct arena *arena, const struct entry *entry) {
    text_array callers = {0};
    struct map seen = {0};
    ARRAY_EACH(finding, entry->findings) {
        /* Python reuses a few dead objects without its allocator, so those keep the line that first made
         * them. */
        if ((*finding)->facts.kind == KIND_OBJECT) continue;
        const struct place *place = parting_place((*finding)->stack, entry_lead(entry)->stack);
        if (place && !(*map_at(arena, &seen, place->key))++ && callers.count < SHOWN_CALLERS)
            *ARRAY_ADD(arena, callers) = phrase_place(arena, place);
    }
    if (seen.count > SHOWN_CALLERS)
        *ARRAY_ADD(arena, callers) = units_of(arena, (int64_t)seen.count - SHOWN_CALLERS, "more place");
    return arena_format(arena, "This is the sum of %s%s%s.",
                        units_of(arena, (int64_t)entry->findings.count, "site"),
                        callers.count ? ", also reached from " : "", phrase_list(arena, callers));
}

/* The lead speaks for the entry, but part of what grows may be lost as well. */
static const char *other_fault(struct arena *arena, const struct report *report, const struct entry *entry) {
    ARRAY_EACH(link, entry->findings) {
        const struct finding *finding = *link;
        if (finding->judgement.verdict == VERDICT_LEAK && entry->verdict != VERDICT_LEAK)
            return arena_format(arena, "It includes a leak of %s. %s",
                                phrase_amount(arena, finding->facts.kind, finding->amount),
                                finding_explanation(arena, report, finding));
    }
    return NULL;
}

/* A finding that is in no entry tells of its variable in its explanation. What is lost has none, whatever
 * holds the rest of its line. */
bool entry_has_variable(const struct entry *entry) {
    const struct finding *lead = entry_lead(entry);
    return lead->entry_id && entry_variable(entry) && (lead->facts.state != STATE_LOST || lead->variable);
}

/* A few records of what piles up on a GPU are not what fills the cgroup. */
static bool rises_on_host(const struct entry *entry) {
    enum { LEAST_BYTES = 1 << 20 };
    ARRAY_EACH(part, entry->parts)
        if (part->rate.bytes_per_second > 0 && part->amount.bytes >= LEAST_BYTES &&
            !kind_has(part->kind, KIND_ON_DEVICE) && !(part->kind == KIND_TENSOR && part->device >= 0))
            return true;
    return false;
}

/* It is measured for the whole cgroup, so it is said once, with the first entry that adds to it. */
static const char *limit_forecast(struct arena *arena, const struct report *report,
                                  const struct entry *entry) {
    const struct process_summary *process = report_limited_process(report);
    const struct entry *first = NULL;
    if (!process || process->seconds_until_limit < 0) return NULL;
    ARRAY_EACH(other, report->entries)
        if (!first && rises_on_host(other)) first = other;
    if (!first || entry->id != first->id) return NULL;
    return arena_format(
        arena, "At its present rate the cgroup reaches its memory limit of %s %s.",
        units_bytes(arena, (double)process->memory_limit_bytes),
        process->seconds_until_limit
            ? arena_format(arena, "in about %s", units_duration(arena, (double)process->seconds_until_limit))
            : "within a second");
}

text_array entry_sentences(struct arena *arena, const struct report *report, const struct entry *entry) {
    const struct finding *lead = entry_lead(entry);
    text_array sentences = {0}, evidence = finding_evidence(arena, report, lead);
    if (entry_has_variable(entry))
        *ARRAY_ADD(arena, sentences) = variable_sentence(arena, entry_variable(entry));
    ARRAY_EACH(failure, entry->failed_releases)
        *ARRAY_ADD(arena, sentences) = finding_explanation(arena, report, *failure);
    if (!entry->failed_releases.count)
        *ARRAY_ADD(arena, sentences) = finding_explanation(arena, report, lead);
    ARRAY_EACH(clause, evidence) *ARRAY_ADD(arena, sentences) = arena_format(arena, "Evidence: %s.", *clause);
    const char *more[] = {other_fault(arena, report, entry),
                          entry->findings.count > 1 ? other_sites(arena, entry) : NULL,
                          phrase_forecast(arena, entry), limit_forecast(arena, report, entry)};
    for (size_t i = 0; i < COUNT_OF(more); i++)
        if (more[i]) *ARRAY_ADD(arena, sentences) = more[i];
    return sentences;
}

const char *listed_id(struct arena *arena, uint32_t id) { return arena_format(arena, "%08" PRIx32, id); }

const char *listed_out_of_memory(struct arena *arena, const struct process_summary *process) {
    return arena_format(
        arena,
        process->out_of_memory.is_of_pool ? "%s found no room for %s after %s" : "%s of %s failed after %s",
        process->out_of_memory.call, units_bytes(arena, (double)process->out_of_memory.requested_bytes),
        units_duration(arena, process->out_of_memory.seconds));
}

const char *listed_place_name(struct arena *arena, const struct place *place) {
    return place->function ? place->function : phrase_location(arena, place);
}

uint64_t *map_at_place(struct arena *arena, struct map *map, const struct place *place) {
    SCRATCH_ARENA(scratch);
    struct key key = {0};
    const char *texts[] = {place->function, place->file, place->module, place->build_id, place->language};
    for (size_t i = 0; i < COUNT_OF(texts); i++) key_add_text(&scratch, &key, texts[i]);
    key_add_number(&scratch, &key, (uint64_t)place->line);
    key_add_number(&scratch, &key, (uint64_t)place->offset);
    return map_at_key(arena, map, key);
}
