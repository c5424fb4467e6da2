/* The driver hands an address out again as soon as it is free. A global that was not cleared then seems to
 * hold the new memory, and would hide its leak. Needs agent_enter. */
#pragma once

#include "agent/handles/resources.h"

void stale_holders_note_release(const struct resource *released);

/* Whether the address was last freed in a way that makes the search worth it. Needs no agent_enter. */
bool stale_holders_may_exist(const struct resource *made);

/* A variable of the calling module that has the new memory's address already; or 0. To be asked before the
 * program can have stored it anywhere but at `result`. */
uintptr_t stale_holders_find(const struct resource *made, uintptr_t result);
