/* Copies what is worth keeping from a ledger into a capture's process. A large program has hundreds of
 * thousands of sites with nothing to say: beyond a quota, the smallest of those are summed per module. */
#pragma once

#include "record/timeline.h"

enum { EXTRACT_QUIET_SITES = 4000 };

/* The module that each site is put down to, plus 1, once that is known. */
struct site_modules {
    uint32_t *by_site;
    size_t count;
};
void site_modules_deinit(struct site_modules *modules);

struct extraction {
    const struct timeline *timeline; /* May be NULL. */
    uint64_t origin_ns;
    size_t quiet_sites;
    bool use_scan;                      /* Whether the ledger's last scan is current. */
    struct site_modules *known_modules; /* Kept from one checkpoint to the next, or NULL. */
};

/* The ending is the ledger's own. The frames are not yet named. */
void extract_process(struct process *process, struct arena *arena, struct ledger *ledger,
                     struct extraction how);

/* Whether a package manager put this file there. */
bool path_is_installed(const char *path);
