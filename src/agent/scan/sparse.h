/* Asking about each page of a terabyte takes seconds, and a sanitizer's shadow is 16 of them. */
#pragma once

#include "agent/scan/state.h"

/* Adds `span` to the roots or, if it is huge, just the parts that may have been written. */
void sparse_add_root(struct scan *scan, struct root_area area, struct range span);
