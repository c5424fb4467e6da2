/* A first pass over the history, for choosing the sites whose own history is kept. */
#include "record/history.h"

static void note_size(const struct history_input *input, struct extent *extents,
                      struct ledger_change change) {
    if (!change.site || change.site > input->site_count || change.count <= 0) return;
    int64_t size = (change.bytes > 0 ? change.bytes : change.count) % (INT64_C(1) << 50);
    struct extent *extent = &extents[change.site];
    if (!extent->least || size < extent->least) extent->least = size;
    if (size > extent->most) extent->most = size;
}

struct survey history_survey(const struct history_input *input, struct arena *arena) {
    const struct ledger *ledger = input->ledger;
    struct survey survey = {.extents = ARENA_NEW(arena, struct extent, input->site_count + 1ul),
                            .first_seen_ns = ARENA_NEW(arena, int64_t, input->site_count + 1ul)};
    struct ledger_change change;
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_CHANGES); id <= last; id++)
        if (LEDGER_READ(ledger, LEDGER_CHANGES, id, &change)) note_size(input, survey.extents, change);
    struct ledger_beat beat;
    for (uint32_t id = 1, last = ledger_last(ledger, LEDGER_BEATS); id <= last; id++)
        if (LEDGER_READ(ledger, LEDGER_BEATS, id, &beat)) note_size(input, survey.extents, beat.totals);
    for (size_t i = 0; input->timeline && i < input->timeline->sample_count; i++) {
        const struct timeline_sample *sample = &input->timeline->samples[i];
        int64_t time_ns = history_time(input, (uint64_t)sample->figures.time_ns);
        for (size_t j = 0; j < sample->change_count; j++) {
            uint32_t site = sample->changes[j].site;
            note_size(input, survey.extents, sample->changes[j]);
            if (site <= input->site_count && !survey.first_seen_ns[site])
                survey.first_seen_ns[site] = time_ns;
        }
    }
    return survey;
}
