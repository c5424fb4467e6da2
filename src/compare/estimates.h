/* In a sampled run, two snapshots differ at every busy site by chance alone. */
#pragma once

#include "model/report.h"

/* Clears each change of a diff that is an estimate, unless its entry's sum of them is beyond chance.
 * `later_bytes` has what the first `later_count` findings held before the subtraction. */
void estimates_drop_noise(struct report *diff, const int64_t *later_bytes, size_t later_count);
