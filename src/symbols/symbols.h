/* Names a capture's frames from the modules' files, which must be the very builds that ran. */
#pragma once

#include "model/capture.h"

/* Does nothing for processes that are named already. */
void symbols_name_frames(struct capture *capture);

/* A symbol as people write it: demangled, with no parameter list and no compiler's suffix. */
const char *symbols_plain_name(struct arena *arena, const char *symbol);

/* Cuts a demangled name's own parameter list off, in place. */
void symbols_cut_parameters(char *name);
