/* Decides which of a ledger's sites get a row of their own in the capture. It goes by sizes alone: whether
 * something leaks or grows is for analysis to say. */
#pragma once

#include "record/copier.h"
#include "record/extract.h"
#include "record/history.h"

enum interest {
    INTEREST_NONE, /* It was never seen to hold anything. */
    INTEREST_SUM,
    INTEREST_KEEP
};

struct extractor {
    struct copier copier;
    struct extraction how;
    ARRAY(struct ledger_result) results;
    struct map summaries;

    /* By site. */
    const struct extent *extents;
    uint8_t *interest;
    const uint32_t *constructors; /* Nonzero for those that constructors.h sums. It may be NULL. */
    uint32_t *rows;               /* The capture's site that has its figures: its own, or a sum. */
    uint32_t *frames;             /* As in site_frames. */
};

/* After the results are read. */
void interest_settle(struct extractor *extractor);

uint32_t interest_frame_of_site(struct extractor *extractor, uint32_t id);
