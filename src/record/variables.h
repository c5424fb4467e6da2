/* Copies what was learnt of a script's memory: the paths from its variables, and the tallies of its tensors.
 */
#pragma once

#include "record/interest.h"

/* Their sites must not be summed. */
void variables_keep_sites(struct extractor *extractor);
void variables_copy(struct extractor *extractor);
