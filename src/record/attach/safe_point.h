/* Finds a thread that can make a call of culeak's. It must hold no lock of malloc's or the loader's, and so
 * be outside them in all its frames: a signal handler or a callback may be running on top. libc itself is
 * safe only where it waits for the outside world. */
#pragma once

#include "record/attach/images.h"
#include "record/attach/target.h"
#include "record/attach/tracee.h"

/* Stops one thread at a time, until one is at such a point. Reports a failure. */
bool safe_point_find(struct tracee *tracee, const struct target *target, Dwfl *images);

/* Whether the stop may have made a transfer return with less than it would have. */
bool safe_point_has_cut_transfer(const struct tracee *tracee);
