/* Python and R frames: their place among the native ones, and what they say about who is responsible. */
#pragma once

#include "analysis/attribute/origin.h"

/* R's frames have no file. */
bool script_is_users(const struct analysis_options *options, const struct frame *frame,
                     const struct line *line);

/* One stack from both. The script's frames take the places of the interpreter's that ran them. */
struct stack script_weave(struct arena *arena, struct stack native, struct stack script);

/* Whether the innermost script frame's call went through ctypes or its like. For a stack that is not yet
 * woven. */
bool script_made_foreign_call(struct stack native);

/* Corrects the owner that the native frames gave, for an origin whose stack has been woven. */
void script_correct_owner(struct origin *origin, enum kind kind);

/* A frame's module, or a script's file. */
const char *place_module(const struct place *place);

bool script_has_frame_in(struct stack woven);
bool script_runs_in(struct stack native);
