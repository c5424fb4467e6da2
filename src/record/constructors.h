/* The sites that installed libraries' constructors ran. PyTorch has 200,000, four fifths of all that it has.
 *
 * A snapshot sums them by module. Its other sites are all kept, since a diff would take one that is summed in
 * the first snapshot and kept in the second for growth. These are told by their stacks alone and never run
 * again, so they are the same in every snapshot. */
#pragma once

#include "record/interest.h"

/* Lowers the interest of their host blocks to INTEREST_SUM, unless some are lost or flagged. */
void constructors_sum_sites(struct extractor *extractor);
