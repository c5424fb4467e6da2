/* What the formats list, and say of each entry. Texts may hold the user's as it is. */
#pragma once

#include "report/formats.h"

typedef ARRAY(struct entry) entry_array;

/* The report's entries. If the style asks for all, each other finding follows as an entry of its own. */
entry_array listed_entries(struct arena *arena, const struct report *report, const struct style *style);

/* The explanation, then the evidence, the other sites and the outlook, as sentences. */
text_array entry_sentences(struct arena *arena, const struct report *report, const struct entry *entry);

const char *listed_id(struct arena *arena, uint32_t id);

/* "cudaMalloc of 2 GiB failed after 3.1 s" */
const char *listed_out_of_memory(struct arena *arena, const struct process_summary *process);

/* The function, or else where it lies. */
const char *listed_place_name(struct arena *arena, const struct place *place);

/* As map_at. Places that read the same share a value. */
uint64_t *map_at_place(struct arena *arena, struct map *map, const struct place *place);

/* If so, that is its first sentence. */
bool entry_has_variable(const struct entry *entry);
