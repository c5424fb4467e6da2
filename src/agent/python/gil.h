/* Lets a look keep the GIL. A walk holds all that it meets, so what another thread dropped meanwhile would be
 * finalised late, on the wrong thread and under its locks.
 *
 * A thread asks for the GIL when its wait for it times out. During a look, that is made to seem an early
 * waking. */
#pragma once

#include "agent/unwind/modules.h"

/* Needs agent_enter. */
void gil_watch(const struct module *interpreter);

/* For the calling thread. It still gives the GIL up when it waits for something. */
void gil_keep(bool keeps);
