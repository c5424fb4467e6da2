/* A pool can give a segment back only as a whole, so one small tensor can pin a large one. */
#pragma once

#include "agent/agent.h"

/* Visits each tensor that lies in a segment with room to spare, and shares that room among them. Needs
 * resources_lock. */
void fragments_each_pin_locked(int device, void (*visit)(uint32_t site, uint64_t idle_bytes));
