/* Adds up the findings that analysis has put in one entry. */
#pragma once

#include "model/report.h"

/* Faults come first, and then the largest. In a diff, whatever grew has an entry. */
void entries_make(struct report *report);

/* For showing a finding by itself. */
struct entry entry_of_finding(struct arena *arena, const struct finding *finding);
