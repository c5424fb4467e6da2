/* The C++ pools of XLA, TensorFlow, ONNX Runtime and RMM. None tells anybody of its pieces, so the agent
 * takes the place of the functions that hand them out: in the tables of virtual functions, or for RMM among
 * its exports. */
#pragma once

#include "agent/unwind/modules.h"

/* For each module, as it is first seen. Needs agent_enter, and no lock may be held. */
void arenas_adopt(const struct module *module);
