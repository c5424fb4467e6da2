/* The tensors and arrays that a framework's pool hands out. These enter the agent themselves. */
#pragma once

#include "agent/sites/sites.h"

void pieces_add(struct caller caller, struct call *call, uintptr_t address, uint64_t size_bytes, int device);
void pieces_remove(uintptr_t address);
