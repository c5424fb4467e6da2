#pragma once

#include "base/arena.h"

/* The user's text as valid UTF-8. For a terminal, control characters are made visible too. */
const char *text_made_valid(struct arena *arena, const char *text, bool for_terminal);
