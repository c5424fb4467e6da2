/* Copies a ledger into a capture's process. A large program has hundreds of thousands of sites: beyond a
 * quota the smallest are summed, with their history, so that nothing is dropped. */
#pragma once

#include "record/timeline.h"

enum { EXTRACT_QUIET_SITES = 4000 };

/* In place of a quota: all sites but those of constructors.h. */
#define EXTRACT_SNAPSHOT_SITES (SIZE_MAX - 1)

/* The frame that each site is put down to, plus 1, once that is known. */
struct site_frames {
    uint32_t *by_site;
    size_t count;
};
void site_frames_deinit(struct site_frames *frames);

struct extraction {
    const struct timeline *timeline; /* May be NULL. */
    uint64_t origin_ns;
    size_t quiet_sites;
    bool use_scan;                    /* Whether the ledger's last scan is current. */
    struct site_frames *known_frames; /* Kept from one checkpoint to the next, or NULL. */
};

/* The ending is the ledger's own. The frames are not yet named. */
void extract_process(struct process *process, struct arena *arena, struct ledger *ledger,
                     struct extraction how);

/* Whether a package manager put this file there. */
bool path_is_installed(const char *path);

/* Whether a Python package lists this file, though its folder does not show that it was installed. */
bool script_is_listed(const char *path);
