#pragma once

#include "model/facts.h"

/* By the first rule that applies. docs/reports.md lists them. */
struct judgement rules_judge(const struct facts *facts);
