#pragma once

#include "analysis/findings.h"

/* Marks the shells and launchers around the program of each capture, and the findings that only they have. */
void helpers_set_aside(struct report *report);
