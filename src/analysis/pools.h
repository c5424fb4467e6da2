/* The frameworks' pools. Their tensors are findings of their own, so a pool's is only what lies idle. */
#pragma once

#include "analysis/origin.h"

struct pool {
    struct finding finding;
    int column; /* Of the totals that its segments were counted in. */
};
typedef ARRAY(struct pool) pool_array;

/* Adds the finding of a site with SITE_POOL_SEGMENT to its pool. */
void pools_add_segments(struct arena *arena, pool_array *pools, const struct finding *segments);

/* Takes the tensors out of each pool and of the totals, and leaves its finding ready to publish. */
void pools_settle(struct report *report, const struct process *process, pool_array *pools);

const char *pools_name(const struct finding *pool);

/* For a run that has just ended. JAX frees its pool at exit, so only the environment tells that it had one.
 */
void pools_note_jax(struct capture *capture);

/* What to tell the user if this is memory of a pool that culeak can't see into, or else NULL. */
const char *pools_hidden_note(const struct origin *origin, const struct site *site);

/* Whether these are records of a framework's own, whose growth means nothing. */
bool pools_is_self_limiting(const struct origin *origin, enum kind kind);

/* Each tensor or array that a script keeps keeps a few blocks and handles too, which are no mistake of their
 * own. The first finds the leader, starting from a `best` of NULL; the second tells what to fold into it. */
bool pools_leads_better(const struct finding *candidate, const struct finding *best);
bool pools_is_bookkeeping(const struct finding *part, const struct finding *leader);
