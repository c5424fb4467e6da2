/* The sentences on the Python variables that hold memory. */
#pragma once

#include "model/report.h"

/* "probe.seen[*][*]", or for a local "outputs[*] in main()". It must be named. */
const char *variable_name(struct arena *arena, const struct variable *variable);

/* The one that holds most of the entry, or NULL. */
const struct variable *entry_variable(const struct entry *entry);

/* "Held by probe.seen[*][*]: 8 lists of 80 tensors, float32 [8, 128, 256]." */
const char *variable_sentence(struct arena *arena, const struct variable *variable);

/* How it comes to hold them, and the cure; with a space before it. NULL if there is nothing special to say.
 */
const char *variable_advice(const struct variable *variable);

const char *tensor_peak_sentence(struct arena *arena, const struct tensor_peak *peak);

/* Where a framework's pool ran out, what would have helped. */
text_array out_of_memory_advice(struct arena *arena, const struct out_of_memory *failure);
