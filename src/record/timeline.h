/* Every site's totals over time, sampled from outside. A sample holds only what changed, and when there are
 * too many, the one that is least missed is merged into the next. So the size does not depend on the run's
 * length. */
#pragma once

#include "model/capture.h"
#include "record/copied_pages.h"
#include "record/descriptors.h"
#include "record/ledger_reader.h"

enum { TIMELINE_SAMPLES = 64 };

struct timeline_sample {
    struct sample figures; /* With the clock's own time. */
    struct ledger_earlier earlier;
    struct ledger_change *changes; /* Sorted by site. */
    size_t change_count;
};

struct timeline {
    struct timeline_sample samples[TIMELINE_SAMPLES + 1];
    size_t sample_count;
    struct totals *last;
    uint32_t site_count;
    uint64_t changes; /* How often some site was seen to hold more or less. */
    struct copied_pages copied;
    struct commonest_file commonest_file;
    int64_t descriptors_when_named;
    uint64_t nvml_asked_ns;
    uint64_t next_ns;  /* When a sample is due anyway. */
    uint64_t early_ns; /* From then on, one is also due once the process has done some work. */
};

bool timeline_is_due(const struct timeline *timeline, const struct ledger *ledger);
void timeline_sample(struct timeline *timeline, struct ledger *ledger);
void timeline_deinit(struct timeline *timeline);

/* Adds a site's bytes to the figure that they belong to. */
void timeline_add_figure(struct sample *figures, enum kind kind, unsigned flags, int64_t bytes);
