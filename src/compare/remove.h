/* Takes findings out of a finished report, and keeps the rest of it consistent. */
#pragma once

#include "analysis/findings.h"

/* `is_removed` has a flag for each finding. Returns words for what went, or NULL if nothing did. */
const char *report_remove(struct report *report, const bool *is_removed);
