/* Copies what is worth keeping from a ledger into a capture's process. A large program has hundreds of
 * thousands of sites with nothing to say: beyond a quota, the smallest of those are summed per module. */
#pragma once

#include "record/timeline.h"

enum { EXTRACT_QUIET_SITES = 4000 };

struct extraction {
    const struct timeline *timeline; /* May be NULL. */
    uint64_t origin_ns;
    size_t quiet_sites;
    bool use_scan; /* Whether the ledger's last scan is current. */
};

/* The ending is the ledger's own. The frames are not yet named. */
void extract_process(struct process *process, struct arena *arena, struct ledger *ledger,
                     struct extraction how);

/* Whether a package manager put this file there. */
bool path_is_installed(const char *path);
