/* What is particular to PyTorch, JAX, CuPy and their like. Lists of names are for text_is_one_of. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/stacks.h"

/* A pool whose pieces culeak sees. */
struct visible_pool {
    const char *title;
    const char *modules;                    /* That ask the driver for its segments. */
    const char *calls;                      /* That its pieces are recorded under. */
    const char *fragmentation_cure, *limit; /* For when it runs out. Either may be NULL. */
};
/* By the kind of its segments, and their module. */
const struct visible_pool *visible_pool_of(enum kind kind, const char *module);
const struct visible_pool *visible_pool_of_module(const char *name);
const struct visible_pool *visible_pool_of_call(const char *call);

/* A pool that culeak can't see into. */
struct hidden_pool {
    const char *name, *contents, *cure;
    const char *functions; /* That ask the driver for its segments. */
    /* If set, the pool is on wherever one of these is loaded, unless the variable says otherwise. */
    const char *modules, *variable, *values_that_turn_it_off;
};
extern const struct hidden_pool hidden_pools[]; /* A null name ends them. */
const struct hidden_pool *hidden_pool_of_module(const char *name);
const struct hidden_pool *hidden_pool_behind(struct stack stack, const char *module);
const struct hidden_pool *hidden_pool_named(const char *name);

/* A framework's own records. They fill up for a long time, but have a limit or follow something else. */
struct bounded_record {
    const char *functions;
    size_t depth; /* How many of the innermost frames to look at. */
    const char *description;
    enum kind kind;
};
extern const struct bounded_record bounded_records[]; /* Null functions end them. */

/* Why a framework keeps more and more, though no variable of the script's does. NULL if it is none of those.
 */
const char *framework_cause_in(struct stack stack);

/* "tensor" for the type Tensor; or NULL. */
const char *framework_noun_of(const char *type);

/* Whether a script's file only passes calls on, so that its frames tell no two entries apart. */
bool is_framework_plumbing(const char *path);

extern const char framework_pinned_cache_calls[], framework_allocator_calls[];
extern const char framework_workspace_calls[], framework_async_allocators[], framework_backward_calls[];
/* The Python function that culeak's own hook into CuPy's pool runs in. */
extern const char framework_pool_hook[];

/* Whether a framework compiled or wrote this file for itself, though it lies outside its package. */
bool is_generated_by_framework(const char *path);
