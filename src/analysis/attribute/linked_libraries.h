/* NVIDIA's libraries, linked statically into a module of somebody else's. No hook sees their calls and their
 * inner symbols say nothing, so they are known by the public call on a stack. */
#pragma once

#include "model/capture.h"
#include "model/stacks.h"

/* By module link: the libraries that it is seen to contain, as patterns for text_is_one_of; or NULL. */
const char **linked_libraries_of(struct arena *arena, const struct process *process);

/* Makes such a call's frame NVIDIA's, and those beneath it in the same module. */
void linked_libraries_claim(const struct process *process, const char *const *libraries, struct place *places,
                            size_t count);
