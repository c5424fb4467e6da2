/* What the formats for other tools list, and say of each finding. Texts may hold the user's as it is. */
#pragma once

#include "report/formats.h"

/* The user's to fix, upstream's, and whatever grew in a diff; or else all, if the style asks for it. */
bool entry_is_listed(const struct report *report, const struct style *style, const struct finding *finding);

/* The explanation, then the evidence and the outlook, as sentences. */
text_array entry_sentences(struct arena *arena, const struct report *report, const struct finding *finding);

const char *entry_id(struct arena *arena, const struct finding *finding);

/* The gaps or the notes of the report and its processes. Each names its process if there are several. */
text_array entry_gaps(struct arena *arena, const struct report *report);
text_array entry_notes(struct arena *arena, const struct report *report);

/* "cudaMalloc of 2 GiB failed after 3.1 s" */
const char *entry_out_of_memory(struct arena *arena, const struct process_summary *process);

/* The function, or else where it lies. */
const char *entry_place_name(struct arena *arena, const struct place *place);

/* The same for places that read the same. */
uint64_t entry_place_key(const struct place *place);
