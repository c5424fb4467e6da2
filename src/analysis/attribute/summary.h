/* What a report says of a process as a whole: how it ended, its remarks, its memory figures, and running out
 * of memory. */
#pragma once

#include "analysis/attribute/attribution.h"

void summary_add(struct attribution *attribution);
