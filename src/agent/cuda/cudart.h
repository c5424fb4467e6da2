/* Finds a CUDA runtime that is linked statically into the program's own module, so that its memory is not
 * blamed on the program. cudart gives itself away by looking up the empty name. Its extent comes from the
 * module's symbols or, if it is stripped, from the addresses that are seen to call the driver.
 * All of these enter the agent themselves. */
#pragma once

#include "agent/agent.h"

void cudart_note_dlsym(uintptr_t pc);
void cudart_note_first_lookup(uintptr_t pc);
bool cudart_is_looking_up(uintptr_t pc);
void cudart_note_caller(uintptr_t pc);
