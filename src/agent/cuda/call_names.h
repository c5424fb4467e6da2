/* Finds a symbol's row of calls.def. Each of these gives NULL if there is none. Safe anywhere. */
#pragma once

#include "agent/cuda/calls.h"

/* The row with exactly this name. */
struct call_row *call_names_row(const char *symbol);

/* The row of nvJitLinkCreate for __nvJitLinkCreate_13_5, whatever the two numbers are. */
struct call_row *call_names_row_by_pattern(const char *symbol);

/* The row of a symbol that is hooked, though the agent does not export it. */
struct call_row *call_names_unexported_row(const char *symbol);
