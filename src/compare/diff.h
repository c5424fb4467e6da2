#pragma once

#include "model/report.h"

/* Leaves in `after` what it has more, or less, of than `before`. Both are finished, and it refers to both. */
void report_subtract(struct report *after, struct report *before);
