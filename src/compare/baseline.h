/* The findings of an earlier run, so that only new ones are reported. */
#pragma once

#include "model/report.h"

/* Removes what `before` had too, and says so in the report's notes. Both are finished. */
void baseline_apply(const struct report *before, struct report *report, const char *name);
