#pragma once

#include "model/gaps.h"

const char *agent_gap_sentence(enum gap gap);
