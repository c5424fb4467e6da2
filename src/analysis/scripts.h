/* Python and R frames: their place among the native ones, and what they say about who is responsible. */
#pragma once

#include "analysis/origin.h"

/* Sets `owner` and `is_users` of a script's frame. */
void script_place_classify(const struct analysis_options *options, struct place *place);

/* One stack from both. The script's frames take the places of the interpreter's that ran them. */
struct stack script_weave(struct arena *arena, struct stack native, struct stack script);

/* Corrects the owner that the native frames gave, for an origin whose stack has been woven. */
void script_correct_owner(struct origin *origin, enum kind kind);

/* The user's innermost line of script, or NULL if there is none or it was only importing something. */
const struct place *script_cause(struct stack stack);

/* What keeps growing because of a line of the user's script is the user's, whoever allocated it. */
void script_claim_growth(struct finding *finding);
