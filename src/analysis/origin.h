/* Where a site's resources came from: its stack as the user should see it, and who owes the release. */
#pragma once

#include "analysis/findings.h"

struct origin {
    struct stack stack;
    const char *call, *release;
    const char *trigger;
    enum owner owner;
    const char *module;
    bool in_job;
    bool is_made_by_runtime; /* libc or the loader allocated it, and not as an allocator does for its caller.
                              */
    const struct place *main_place; /* Only from origin_of_site. */
};

/* Caches each frame's places for one process. */
struct origins {
    struct report *report;
    const struct process *process;
    struct arena *scratch;
    struct stack *frames;
    enum owner *module_owners;
    uint64_t *node_keys; /* Equal for equal stacks, in whichever process. */
};

void origins_init(struct origins *origins, struct report *report, const struct process *process,
                  struct arena *scratch);
struct origin origin_of_site(struct origins *origins, const struct site *site);
struct stack origin_stack(struct origins *origins, int64_t node);

/* Who owes the release of what `call` made with this stack. Fills in the rest of an origin from those two. */
void origin_find_owner(struct origin *origin, enum kind kind);

/* For what libc allocates for a new thread, the frame that started the thread; else NULL. */
const struct place *origin_thread_creator(struct stack stack);

/* Whether a module, by its file's name, only makes calls for a script. */
bool origin_is_foreign_call(const char *module);

enum owner origin_module_owner(const struct analysis_options *options, const char *path, bool is_installed);

bool stack_has_function(struct stack stack, const char *names);
