/* What mark.c shares with settle.c. */
#pragma once

#include "agent/scan/state.h"

enum { PENDING = 16 };

/* A word that may be a pointer, and how it was reached. */
struct pointer {
    uintptr_t value, slot;
    const struct root_area *root; /* Or NULL, and then: */
    uint32_t trail;
    bool is_certain;
};

struct marker {
    struct scan *scan;
    enum round round;
    struct pointer from; /* Describes the memory being read. */
    size_t queue_head;
    /* Pointers wait here while their table entries and targets are fetched. */
    struct pointer pending[PENDING];
    unsigned pending_head, pending_tail;
    const struct root_area *last_root;
    uint32_t last_root_trail;
    bool filter_is_stale;
    size_t searches; /* For resources, since the filter was built. */
};

/* Makes the row for a site's results of one reach, with `pointer` as the way there. */
void marker_note(struct marker *marker, const struct pointer *pointer, struct ledger_result result);

/* Marks it, whatever the round, and queues what it keeps. */
void marker_mark_resource(struct marker *marker, const struct pointer *pointer,
                          struct scanned_resource *resource, struct ledger_result result);

/* settle.c: before any root is read, and between the program's rounds and NVIDIA's. */
void settle_ended_threads(struct marker *marker);
void settle_what_was_held(struct marker *marker);
void settle_unreached(struct marker *marker);
