#pragma once

#include "model/report.h"

struct removal {
    int64_t findings, faults;
};

/* Takes the flagged findings out of the report and its totals. */
struct removal report_remove(struct report *report, const bool *is_removed);
