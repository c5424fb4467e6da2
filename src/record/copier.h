/* Copies rows from a ledger to a process on demand, with whatever they refer to, and each once. */
#pragma once

#include "model/capture.h"
#include "record/ledger_reader.h"

struct copier {
    struct process *process;
    const struct ledger *ledger;
    struct arena *arena, *scratch;
    const struct totals *totals;
    const int64_t *first_seen_ns;
    uint32_t site_count;
    uint32_t *site_links; /* By the ledger's id. */
    struct map nodes, frames, modules, trails, texts, script_roles;
};

const char *copy_text(struct copier *copier, ledger_ref ref);

/* Each returns a link, which is 0 if the id is 0 or bad. */
int64_t copy_stack(struct copier *copier, uint32_t id);
int64_t copy_site(struct copier *copier, uint32_t id);
int64_t copy_trail(struct copier *copier, uint32_t id);

/* A stack of one frame: that one, or one somewhere in the module. */
int64_t copy_frame_as_stack(struct copier *copier, uint32_t frame);
int64_t copy_module_as_stack(struct copier *copier, uint32_t module);

int64_t copy_module(struct copier *copier, uint32_t id);

/* Whether no package manager installed the module. This copies it. */
bool copier_is_local_module(struct copier *copier, uint32_t id);
