/* Decides which of a ledger's sites get a row of their own in the capture. */
#pragma once

#include "record/copier.h"
#include "record/extract.h"

enum interest { INTEREST_NONE, INTEREST_QUIET, INTEREST_KEEP };

struct extractor {
    struct copier copier;
    struct extraction how;
    uint8_t *interest; /* By site. */
    uint32_t *modules; /* As in site_modules. */
    ARRAY(struct ledger_result) results;
    struct map summaries;
};

void interest_raise(struct extractor *extractor, uint32_t site, enum interest interest);

/* After the results are read. Whatever is not then INTEREST_KEEP is summed per module. */
void interest_settle(struct extractor *extractor, const struct process *with_points);

uint32_t interest_module_of_site(struct extractor *extractor, uint32_t id);
