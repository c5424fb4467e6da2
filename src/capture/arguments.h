/* A command line that did not come through the agent, which hides secrets itself. */
#pragma once

#include "model/capture.h"

void arguments_hide_secrets(struct arena *arena, struct process *process);
